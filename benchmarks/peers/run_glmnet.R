# Time glmnet's lasso on saved data, until it has k features. With folds, time cv.glmnet.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
family <- sub("logistic", "binomial", arguments[2])
numbers <- as.integer(arguments[-(1:2)])
k <- numbers[1]
shape <- numbers[2:3]
repeats <- numbers[4]
folds <- numbers[6]

path <- function(name) file.path(arguments[1], name)
read <- function(name, what = "double", size = 8) {
  readBin(path(name), what, file.size(path(name)) / size, size)
}
x <- if (file.exists(path("starts"))) {
  new("dgCMatrix", x = read("values"), i = read("rows", "integer", 4),
      p = read("starts", "integer", 4), Dim = shape)
} else {
  matrix(read("values"), shape[1])
}
y <- read("y")
if (family == "cox") y <- matrix(y, ncol = 2, dimnames = list(NULL, c("time", "status")))

fit <- function() {
  options <- list(x = quote(x), y = y, family = family, dfmax = k - 1, pmax = min(shape[2], 20 * k),
                  type.multinomial = "grouped")
  if (is.na(folds)) {
    model <- do.call(glmnet, options)
    return(coef(model, s = min(model$lambda)))
  }
  coef(do.call(cv.glmnet, c(options, nfolds = folds)), s = "lambda.min")
}

seconds <- numeric(repeats + 1)
for (run in seq_along(seconds)) {
  start <- Sys.time()
  coefs <- suppressWarnings(fit())
  seconds[run] <- as.numeric(Sys.time() - start, units = "secs")
}
if (is.list(coefs)) coefs <- do.call(cbind, coefs)
writeBin(c(median(seconds[-1]), tail(unname(sqrt(rowSums(coefs^2))), shape[2])), path("result"))
