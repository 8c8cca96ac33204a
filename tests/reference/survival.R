# Writes survival.json: R's Cox fits to the data sets of its survival package.
# Run `Rscript survival.R` in this folder. It needs survival and jsonlite.
library(survival)

control <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 50)
lung <- na.omit(lung[c("time", "status", "age", "sex", "ph.ecog", "wt.loss")])
lung <- transform(lung, status = status - 1, months = ceiling(time / 30), w = 0.5 + age %% 7 / 4)
veteran <- transform(veteran, entry = floor(time * (age %% 5) / 6), w = 0.3 + karno %% 7 / 3)
heart$transplant <- as.numeric(heart$transplant) - 1
cgd$treated <- as.numeric(cgd$treat) - 1
tables <- list(
  lung = lung,
  veteran = veteran[c("entry", "time", "status", "trt", "karno", "age", "celltype", "w")],
  heart = heart[c("id", "start", "stop", "event", "age", "year", "surgery", "transplant")],
  cgd = cgd[c("id", "tstart", "tstop", "status", "treated", "age", "hos.cat")]
)
cases <- list(
  plain = list("lung", "Surv(time, status) ~ age + sex + ph.ecog"),
  heavy_ties = list("lung", "Surv(ceiling_year, status) ~ age + sex + wt.loss"),
  weights = list("lung", "Surv(months, status) ~ age + sex + offset(wt.loss / 100)", "w"),
  strata = list("veteran", "Surv(time, status) ~ trt + karno + age + strata(celltype)"),
  two_strata = list("veteran", "Surv(time, status) ~ karno + age + strata(celltype, trt)"),
  late_entry = list("veteran", "Surv(entry, time, status) ~ karno + age + strata(trt)", "w"),
  transplant = list("heart", "Surv(start, stop, event) ~ age + year + surgery + transplant"),
  recurrent = list("cgd", "Surv(tstart, tstop, status) ~ treated + age + strata(hos.cat)")
)
tables$lung$ceiling_year <- ceiling(lung$time / 365)

reference <- function(ties, table, formula, weights = NULL) {
  rows <- tables[[table]]
  rows$weight <- if (is.null(weights)) 1 else rows[[weights]]
  fit <- coxph(as.formula(formula), rows, weight, ties = ties, control = control, model = TRUE)
  stops <- fit$y[, ncol(fit$y) - 1]
  times <- c(quantile(stops, c(0.1, 0.5, 0.9), type = 1, names = FALSE), max(stops), max(stops) + 1)
  some <- round(seq(1, nrow(rows), length.out = 6))
  curve <- function(row) {
    known <- summary(survfit(fit, rows[row, ], se.fit = FALSE), times)$surv
    c(known, rep(NA, length(times) - length(known)))
  }
  list(
    coef = unname(coef(fit)), loglik = fit$loglik[2], concordance = concordance(fit)$concordance,
    variance = unname(if (is.null(fit$naive.var)) fit$var else fit$naive.var),
    rows = some - 1, times = times, survival = lapply(some, curve),
    lp = unname(predict(fit, type = "lp", reference = "zero")[some]),
    score_products = unname(crossprod(residuals(fit, "score", weighted = TRUE)))
  )
}

fits <- lapply(cases, function(case) {
  both <- lapply(c(efron = "efron", breslow = "breslow"), \(ties) do.call(reference, c(ties, case)))
  c(list(table = case[[1]], formula = case[[2]], is_weighted = length(case) > 2), both)
})
versions <- paste(R.version.string, "with survival", packageVersion("survival"))
jsonlite::write_json(
  list(versions = versions, fits = fits), "survival.json",
  auto_unbox = TRUE, digits = I(13), na = "null"
)
