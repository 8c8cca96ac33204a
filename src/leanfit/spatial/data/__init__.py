"""Reading and checking a survey: answers, covariates and coordinates."""
