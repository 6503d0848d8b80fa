# Prints the median seconds that riskRegression's Score takes for AUCs with standard errors, and then
# the AUCs by model and horizon. The arguments are a CSV file and the horizons.
suppressMessages({library(riskRegression); library(prodlim); library(survival)})
arguments <- commandArgs(TRUE)
cohort <- read.csv(arguments[1])
horizons <- as.numeric(arguments[-1])
models <- unique(sub("_.*", "", grep("^m[0-9]", names(cohort), value = TRUE)))
risks <- sapply(models, simplify = FALSE, function(model)
  as.matrix(cohort[paste0(model, "_", seq_along(horizons) - 1)]))
subjects <- cohort[c("time", "event")]
seconds <- c()
for (run in 1:3) {
  seconds[run] <- system.time(suppressWarnings(scores <- Score(
    risks, Hist(time, event) ~ 1, subjects, times = horizons, metrics = "auc", se.fit = TRUE,
    contrasts = FALSE, null.model = FALSE, cens.model = "km")))[["elapsed"]]
}
found <- scores$AUC$score
cat(median(seconds), format(found$AUC[order(found$model, found$times)], digits = 15))
