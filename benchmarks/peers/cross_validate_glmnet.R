# Held-out class probabilities from cv.glmnet at lambda.min, and the CPU seconds that its fits took.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(arguments[1], name)
read <- function(name) readBin(path(name), "double", file.size(path(name)) / 8)
labels <- matrix(read("y"), ncol = 2)
y <- factor(labels[, 1])
x <- matrix(read("values"), length(y))
family <- if (nlevels(y) == 2) "binomial" else "multinomial"

set.seed(1)
probabilities <- matrix(0, length(y), nlevels(y))
seconds <- 0
for (fold in unique(labels[, 2])) {
  train <- labels[, 2] != fold
  # Inner folds are dealt out by class, so that none lacks a small class.
  inner <- (rank(y[train], ties.method = "random") - 1) %% 5 + 1
  seconds <- seconds + sum(system.time(model <- suppressWarnings(cv.glmnet(
    x[train, ], y[train], family = family, alpha = as.numeric(arguments[2]), foldid = inner
  )))[c("user.self", "sys.self")])
  predicted <- drop(predict(model, x[!train, ], s = "lambda.min", type = "response"))
  probabilities[!train, ] <- if (nlevels(y) == 2) cbind(1 - predicted, predicted) else predicted
}
writeBin(c(seconds, probabilities), path("result"))
