# Writes effects.json: R's centred terms and their standard errors, as termplot draws them.
# Run `Rscript effects.R > effects.json` in this folder. It needs survival and jsonlite.
library(splines)
library(survival)

rows <- c(1, 20, 50, 100, 137)
terms_of <- function(fit, ...) {
  terms <- predict(fit, type = "terms", se.fit = TRUE, ...)
  lapply(terms[c("fit", "se.fit")], function(each) unname(t(each[rows, ])))
}
cox <- coxph(Surv(time, status) ~ ns(karno, 3) + celltype + log(age) + strata(trt), veteran)
logistic <- glm(time > 90 ~ ns(karno, 3) + celltype + log(age), binomial, veteran,
                control = list(epsilon = 1e-14))
# coxph leaves columns of 0 and 1 uncentred unless nocenter is NULL.
cox <- update(cox, nocenter = NULL)
cat(jsonlite::toJSON(
  list(rows = rows - 1, cox = terms_of(cox, reference = "sample"), logistic = terms_of(logistic)),
  digits = 10
), "\n", sep = "")
