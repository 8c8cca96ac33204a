# Generate a table and some formulas, and record the columns that model.matrix makes of them.
# Usage: Rscript model_matrix.R model_matrix.json
#
# To keep the file small, each column is recorded as two weighted sums: over the training rows, and
# over new rows. Row i has the weight sin(i^2), so a change in any cell shows.
library(splines)
library(jsonlite)
set.seed(1)
# leanfit codes ordered factors as it does all others.
options(contrasts = c("contr.treatment", "contr.treatment"))

draw_rows <- function(n, reach) {
  start <- as.Date("2020-01-01") + sample(0:400, n, TRUE)
  data.frame(
    x = round(runif(n, 1, 5), 3),
    z = round(rnorm(n, sd = reach), 3),
    k = sample(c(0, 1, 2, 10), n, TRUE),
    flag = runif(n) < 0.5,
    g = factor(sample(c("a", "b", "c"), n, TRUE)),
    h = sample(c("no", "yes"), n, TRUE),
    grade = factor(sample(c("low", "mid", "high"), n, TRUE), c("low", "mid", "high"), ordered = TRUE),
    start = start,
    end = start + sample(1:60, n, TRUE)
  )
}
training <- draw_rows(60, 1)
# In the new rows z leaves the training range. x stays inside, since bs differs outside on purpose.
new <- draw_rows(12, 3)
new$x <- pmin(pmax(new$x, min(training$x)), max(training$x))

plain <- c("x", "z", "k", "flag", "g", "h", "grade")
computed <- c(
  "log(x)", "log(x, 2)", "log(x, base = 10)", "sqrt(k)", "abs(z)", "exp(-x)", "scale(z)",
  "I(x^2)", "I(-z^2 / x)", "I(2^-x)", "I(x - z - k)", "I(x * flag)", "pmin(x, 3)", "pmax(z, k, 0.5)",
  "I(z > 0)", "I(!flag)", "I(z > 0 & k)", "I(flag | !k)", "I(2 * k %in% c(2))", "I(k %in% 1:2)",
  "I(!g %in% c('a', 'b'))", "I(g == 'b' | h != 'no' & x < 3)", "I(grade >= 'mid')",
  "poly(z, 2)", "poly(k, 3)", "poly(x, 2, raw = TRUE)",
  "bs(x)", "bs(x, degree = 1)", "bs(x, df = 5)", "bs(x, df = 4, degree = 2)", "bs(x, knots = c(2, 3))",
  "bs(x, df = 4, Boundary.knots = c(0, 6))", "ns(z)", "ns(z, 2)", "ns(z, df = 4)",
  "ns(z, knots = c(-0.5, 0.5))", "ns(z, df = 3, Boundary.knots = c(-1, 1))",
  "factor(k)", "as.factor(flag)", "factor(h, levels = c('yes', 'no'))", "relevel(g, ref = 'c')",
  "relevel(factor(k), '2')", "cut(z, c(-Inf, -0.5, 0.5, Inf))", "cut(k, c(0, 2, 11), right = FALSE)",
  "cut(k, c(0, 1, 10), include.lowest = TRUE)", "as.numeric(end - start)", "as.numeric(start)",
  "I(start > '2020-07-01')", "I(end - 30 <= as.Date('2020-09-01'))"
)
shapes <- c(
  "A + B", "A * B", "A:B", "A / B", "A %in% B", "B + A %in% B", "A + A:B", "B + A:B", "A:B + A:C",
  "A:B + B:C + C", "(A + B + C)^2", "(A + B + C)^3 - A:B", "(A + B):C", "(A + B) / C", "A / (B + C)",
  "A / B / C", "(A + B) %in% C", "A %in% (B + C)", "A * B - A", "A * (B + C)", "A * B:C", "A:B:C + A:B",
  "C + A * B %in% C", "(A + B)^2 + C - B", "A:B + C:A + B:C", "A * B + (C - C)"
)
intercepts <- c("%s", "%s", "%s", "%s - 1", "0 + %s", "-1 + %s", "%s + 0 + 1")

draw_formula <- function() {
  weights <- c(rep(length(computed) / length(plain) * 1.5, length(plain)), rep(1, length(computed)))
  variables <- setNames(sample(c(plain, computed), 3, prob = weights), c("A", "B", "C"))
  pieces <- strsplit(sample(shapes, 1), "")[[1]]
  pieces[pieces %in% names(variables)] <- variables[pieces[pieces %in% names(variables)]]
  sprintf(sample(intercepts, 1), paste(pieces, collapse = ""))
}
written <- c(
  "flag / x", "flag:x", "flag - 1", "x %in% g", "x:g + x:h", "x:z + x:g", "g:h", "g:h - 1", "x + g:h - 1",
  ". - start - end", "h + . - start - end", "(. - start - end)^2", "(. - start - end - g):g"
)

sums <- function(columns) {
  kept <- columns[, attr(columns, "assign") > 0, drop = FALSE]
  signif(as.vector(sin(seq_len(nrow(kept))^2) %*% kept), 10)
}
record <- function(right) {
  frame <- model.frame(as.formula(paste("~", right)), training)
  model <- terms(frame)
  columns <- model.matrix(model, frame)
  later <- model.frame(model, new, xlev = .getXlevels(model, frame))
  terms <- attr(columns, "assign")
  list(unbox(right), tabulate(terms), sums(columns), sums(model.matrix(model, later)))
}
cases <- lapply(unique(c(written, computed, replicate(350, draw_formula()))), record)

lines <- vapply(cases, toJSON, "", digits = NA)
tables <- lapply(list(training, new), toJSON, dataframe = "columns", digits = NA)
writeLines(
  c(
    sprintf('{"version": "%s",', R.version.string),
    sprintf('"training": %s,\n"new": %s,', tables[[1]], tables[[2]]),
    sprintf('"cases": [\n%s\n]}', paste(lines, collapse = ",\n"))
  ),
  commandArgs(trailingOnly = TRUE)[1]
)
