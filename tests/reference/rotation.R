# Writes rotation.json: Rscript rotation.R
library(GPArotation)
library(jsonlite)

unrotated <- round(unclass(factanal(covmat = Harman74.cor, factors = 4, rotation = "none")$loadings), 4)
rotated <- function(method) {
  fit <- method(unrotated, normalize = FALSE, eps = 1e-7, maxit = 20000)
  list(loadings = unclass(fit$loadings), correlation = if (is.null(fit$Phi)) diag(4) else fit$Phi)
}
write_json(
  list(
    about = paste("GPArotation", packageVersion("GPArotation"), "on four factors of Harman74.cor"),
    unrotated = unrotated,
    geomin = rotated(geominQ),
    oblimin = rotated(oblimin),
    varimax = rotated(Varimax)
  ),
  "rotation.json", digits = 6, auto_unbox = TRUE
)
