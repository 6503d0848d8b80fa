# Prints the seconds that riskRegression's Score takes, then its estimates by model and horizon.
# Arguments: a CSV file, "AUC" or "Brier", "score" or "contrasts", the censoring formula's right
# side, TRUE for standard errors, and the horizons.
suppressMessages({library(riskRegression); library(prodlim); library(survival)})
arguments <- commandArgs(TRUE)
cohort <- read.csv(arguments[1])
metric <- arguments[2]
contrasts <- arguments[3] == "contrasts"
horizons <- as.numeric(arguments[-(1:5)])
models <- unique(sub("_.*", "", grep("^m[0-9]", names(cohort), value = TRUE)))
risks <- sapply(models, simplify = FALSE, function(model)
  as.matrix(cohort[paste0(model, "_", seq_along(horizons) - 1)]))
subjects <- cohort[c("time", "event", paste0("z", 0:4))]
seconds <- c()
while (sum(seconds) < 2) {
  seconds <- c(seconds, system.time(suppressWarnings(scores <- Score(
    risks, as.formula(paste("Hist(time, event) ~", arguments[4])), subjects, times = horizons,
    metrics = tolower(metric), se.fit = as.logical(arguments[5]), contrasts = contrasts,
    null.model = FALSE, cens.model = if (arguments[4] == "1") "km" else "cox")))[["elapsed"]])
}
found <- scores[[metric]][[arguments[3]]]
estimates <- if (contrasts) {
  found[[paste0("delta.", metric)]][order(found$model, found$reference, found$times)]
} else {
  found[[metric]][order(found$model, found$times)]
}
cat(min(seconds), format(estimates, digits = 15))
