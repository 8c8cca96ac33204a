# cv.glmnet at lambda.min on each training set: its CPU seconds, its size, and held-out predictions.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
family <- arguments[2]
path <- function(name) file.path(arguments[1], name)
read <- function(name) readBin(path(name), "double", file.size(path(name)) / 8)
n_rows <- as.integer(arguments[4])
x <- matrix(read("values"), n_rows)
# The response, and then each training set's inner folds, with 0 for its held-out rows.
table <- matrix(read("y"), n_rows)
n_responses <- if (family == "cox") 2 else 1
y <- table[, seq_len(n_responses), drop = FALSE]
if (family == "cox") colnames(y) <- c("time", "status")

predictions <- matrix(0, n_rows, if (family == "multinomial") max(y) + 1 else 1)
seconds <- sizes <- c()
for (inner in asplit(table[, -seq_len(n_responses)], 2)) {
  train <- inner > 0
  clock <- system.time(model <- suppressWarnings(cv.glmnet(
    x[train, ], y[train, ], family = family, alpha = as.numeric(arguments[3]), foldid = inner[train]
  )))
  seconds <- c(seconds, sum(clock[c("user.self", "sys.self")]))
  sizes <- c(sizes, length(unique(unlist(predict(model, s = "lambda.min", type = "nonzero")))))
  predictions[!train, ] <- predict(model, x[!train, ], s = "lambda.min", type = "response")
}
writeBin(c(mean(seconds), sizes, predictions), path("result"))
