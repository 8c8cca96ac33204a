# Compute the expected values in mass.json from the rows and priors that it holds.
# Usage: Rscript mass.R mass.json new.json
library(MASS)
library(jsonlite)
paths <- commandArgs(trailingOnly = TRUE)
reference <- fromJSON(paths[1], simplifyDataFrame = FALSE)

# Ripley (1996), sections 2.4 and 2.5, for a covariance S on m degrees of freedom and a mean of n rows.
log_densities <- list(
  predictive = function(d2, S, m, n, p) {
    spread <- m * (1 + 1 / n)
    lgamma((m + 1) / 2) - lgamma((m + 1 - p) / 2) - p / 2 * log(spread) - log(det(S)) / 2 -
      (m + 1) / 2 * log1p(d2 / spread)
  },
  debiased = function(d2, S, m, n, p) {
    bias <- sum(digamma((m + 1 - seq_len(p)) / 2)) - p * log(m / 2)
    (p / n + bias - log(det(S)) - (m - p - 1) / m * d2) / 2
  }
)

textbook <- function(log_density, x, y, new, prior, pooled) {
  classes <- split(as.data.frame(x), y)
  within <- Reduce(`+`, lapply(classes, function(rows) (nrow(rows) - 1) * cov(rows)))
  scores <- sapply(classes, function(rows) {
    m <- if (pooled) nrow(x) - length(classes) else nrow(rows) - 1
    S <- if (pooled) within / m else cov(rows)
    log_density(mahalanobis(new, colMeans(rows), S), S, m, nrow(rows), ncol(x))
  })
  masses <- sweep(exp(scores - apply(scores, 1, max)), 2, prior, `*`)
  masses / rowSums(masses)
}

expected <- function(data, name) {
  pooled <- startsWith(name, "lda")
  method <- if (pooled) lda else qda
  x <- data$X_train
  y <- factor(data$y_train)
  prior <- data[[name]]$prior
  model <- method(x, y, prior = prior)
  predicted <- predict(model, data$X_test)
  rules <- lapply(log_densities, textbook, x, y, data$X_test, prior, pooled)
  common <- list(
    prior = prior, means = model$means,
    posterior = c(list("plug-in" = predicted$posterior), rules),
    loo_posterior = method(x, y, prior = prior, CV = TRUE)$posterior
  )
  if (!pooled) {
    return(c(common, list(scaling = aperm(model$scaling, c(3, 1, 2)), ldet = model$ldet)))
  }
  c(common, list(
    scaling = model$scaling, svd = model$svd, coordinates = predicted$x,
    posterior_dimen1 = predict(model, data$X_test, dimen = 1)$posterior
  ))
}

reference$datasets <- lapply(reference$datasets, function(data) {
  for (name in grep("^[lq]da", names(data), value = TRUE)) data[[name]] <- expected(data, name)
  data
})
write_json(reference, paths[2], digits = I(17), auto_unbox = TRUE)
