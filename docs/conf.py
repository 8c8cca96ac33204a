"""Settings for Sphinx, which `make docs` runs."""

import leanfit

project, release = "leanfit", leanfit.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "furo", False
myst_heading_anchors = 3

default_role = "code"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, _MetadataRequester, _SetOutputMixin, object, tuple",
    "exclude-members": "of, among, inputs, fitted_state, restore_state, predictor, response_names, "
    "checked_rule, covariance_estimates, training_rows, "
    + ", ".join(
        f"set_{method}_request"
        for method in (
            "fit",
            "partial_fit",
            "predict",
            "predict_proba",
            "predict_log_proba",
            "score",
            "decision_function",
            "transform",
        )
    ),
}
# Types stay text, since a shape such as (k,) is no reference.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
