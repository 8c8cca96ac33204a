# Write some of R's data sets, and R's fits to them, to inference.json.
# Usage: Rscript inference.R inference.json
library(MASS)
library(survival)
library(sandwich)
library(jsonlite)

# As text, factors have the same sorted levels in both languages.
plain <- function(data) {
  data[] <- lapply(data, function(column) if (is.factor(column)) as.character(column) else column)
  rownames(data) <- NULL
  transform(data, share = 0.25 + (seq_len(nrow(data)) * 7) %% 11 / 4)
}
data <- lapply(list(
  birthwt = transform(birthwt, race = c("white", "black", "other")[race])[
    c("low", "bwt", "age", "lwt", "race", "smoke", "ht")
  ],
  quine = quine,
  insurance = transform(Insurance, District = LETTERS[District], Group = LETTERS[Group],
                        Age = LETTERS[Age]),
  warpbreaks = warpbreaks,
  veteran = veteran[c("time", "status", "trt", "celltype", "karno")]
), plain)

tight <- glm.control(epsilon = 1e-14, maxit = 200)
report <- function(fit, covariance = vcov(fit), degrees = Inf, ...) {
  coefs <- c(coef(fit))
  errors <- sqrt(diag(covariance))
  margins <- qt(0.95, degrees) * errors
  list(
    coefficient = coefs, std_error = errors, lower = coefs - margins, upper = coefs + margins,
    p_value = 2 * pt(-abs(coefs / errors), degrees), covariance = covariance, fit = list(...)
  )
}
likelihood <- function(fit, ...) {
  report(fit, log_likelihood = c(logLik(fit)), AIC = AIC(fit), rows = nobs(fit), ...)
}
robust <- function(fit, ...) report(fit, vcovHC(fit, "HC3"), df.residual(fit), ...)
pearson <- function(fit) sum(residuals(fit, "pearson")^2) / df.residual(fit)

weight <- bwt ~ age + lwt + race + smoke + ht
low <- low ~ age + lwt + race + smoke + ht
days <- Days ~ Eth + Sex + Age + Lrn
claims <- Claims ~ District + Group + Age + offset(log(Holders))
deaths <- Surv(time, status) ~ trt + celltype + karno
cox <- function(fit) {
  report(fit, log_likelihood = fit$loglik[2], AIC = AIC(fit), rows = fit$n, events = fit$nevent)
}
# The robust variance, with each row's influence over 1 less its leverage among the expected events.
robust_cox <- function(fit) {
  expected <- fit$weights * (fit$y[, "status"] - residuals(fit, "martingale"))
  leverages <- hat(sqrt(expected) * cbind(1, model.matrix(fit)), intercept = FALSE) -
    expected / sum(expected)
  influence <- residuals(fit, "dfbeta", weighted = TRUE)
  stopifnot(all.equal(crossprod(influence), fit$var, check.attributes = FALSE))
  report(fit, crossprod(influence / (1 - leverages)), fit$n - length(coef(fit)))
}
exact <- coxph.control(eps = 1e-12, toler.chol = 1e-13)

fits <- list(
  linear = with(list(fit = lm(weight, data$birthwt)),
    likelihood(fit, degrees = df.residual(fit), dispersion = sigma(fit)^2)),
  linear_origin = with(list(fit = lm(bwt ~ 0 + age + lwt, data$birthwt)),
    likelihood(fit, degrees = df.residual(fit))),
  linear_weighted = robust(lm(weight, data$birthwt, weights = share), rows = 189),
  responses = with(list(fit = lm(cbind(bwt, lwt) ~ age + smoke, data$birthwt)),
    report(fit, degrees = df.residual(fit))),
  logistic = likelihood(glm(low, binomial, data$birthwt, control = tight), events = 59),
  logistic_weighted = robust(glm(low, quasibinomial, data$birthwt, share, control = tight),
    events = 59),
  poisson = with(list(fit = glm(claims, poisson, data$insurance, control = tight)),
    likelihood(fit, dispersion = pearson(fit), events = sum(fit$y))),
  rates = robust(glm(Claims / Holders ~ District + Group + Age, quasipoisson, data$insurance,
    Holders, control = tight)),
  overdispersed = with(
    list(fit = glm(breaks ~ wool + tension, poisson, data$warpbreaks, control = tight)),
    robust(fit, dispersion = pearson(fit), AIC = AIC(fit))),
  negative_binomial = with(list(fit = glm.nb(days, data$quine, control = tight)),
    likelihood(fit, theta = fit$theta, dispersion = pearson(fit))),
  negative_binomial_offset = with(
    list(fit = glm.nb(breaks ~ wool + tension + offset(log(share)), data$warpbreaks,
      control = tight)),
    likelihood(fit, theta = fit$theta)),
  negative_binomial_weighted = with(list(fit = glm.nb(days, data$quine, share, control = tight)),
    robust(fit, theta = fit$theta)),
  cox = cox(coxph(deaths, data$veteran, control = exact)),
  cox_breslow = cox(coxph(deaths, data$veteran, ties = "breslow", control = exact)),
  cox_strata = cox(coxph(Surv(time, status) ~ trt + karno + strata(celltype), data$veteran,
    control = exact)),
  cox_weighted = robust_cox(coxph(deaths, data$veteran, share, robust = TRUE, control = exact))
)
write_json(list(data = data, fits = fits), commandArgs(trailingOnly = TRUE)[1],
  dataframe = "columns", digits = I(12), auto_unbox = TRUE)
