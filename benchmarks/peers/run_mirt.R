# Graded items with correlated factors, by MH-RM with standard errors.
# Arguments: the folder, and the numbers of items and of factors. `y` holds the mask.
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) {
  path <- file.path(arguments[1], name)
  readBin(path, "double", file.size(path) / 8)
}
n_items <- as.integer(arguments[2])
n_factors <- as.integer(arguments[3])
items <- matrix(read("values"), ncol = n_items, dimnames = list(NULL, paste0("item", 1:n_items)))
items[is.nan(items)] <- NA
mask <- matrix(read("y"), n_items, dimnames = list(NULL, paste0("F", 1:n_factors)))
model <- mirt.model(mask, COV = 1 - diag(n_factors) > 0)

time <- system.time(
  fit <- mirt(items, model, itemtype = "graded", method = "MHRM", SE = TRUE, verbose = FALSE)
)
loadings <- extract.mirt(fit, "F")
writeBin(c(sum(time[c("user.self", "sys.self")]), loadings), file.path(arguments[1], "result"))
