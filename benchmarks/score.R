# Prints the seconds that riskRegression's Score takes, then its AUCs by model and horizon.
# Arguments: a CSV file, the censoring formula's right side, TRUE for standard errors, horizons.
suppressMessages({library(riskRegression); library(prodlim); library(survival)})
arguments <- commandArgs(TRUE)
cohort <- read.csv(arguments[1])
horizons <- as.numeric(arguments[-(1:3)])
models <- unique(sub("_.*", "", grep("^m[0-9]", names(cohort), value = TRUE)))
risks <- sapply(models, simplify = FALSE, function(model)
  as.matrix(cohort[paste0(model, "_", seq_along(horizons) - 1)]))
subjects <- cohort[c("time", "event", paste0("z", 0:4))]
seconds <- system.time(suppressWarnings(scores <- Score(
  risks, as.formula(paste("Hist(time, event) ~", arguments[2])), subjects, times = horizons,
  metrics = "auc", se.fit = as.logical(arguments[3]), contrasts = FALSE, null.model = FALSE,
  cens.model = if (arguments[2] == "1") "km" else "cox")))[["elapsed"]]
auc <- scores$AUC$score
cat(seconds, format(auc$AUC[order(auc$model, auc$times)], digits = 15))
