# Usage: Rscript additive.R TABLE_FILE tau
# The table holds y and then the covariates. Prints qgam's time in seconds.
suppressMessages(library(qgam))
arguments <- commandArgs(trailingOnly = TRUE)
train <- read.table(arguments[1])
sizes <- sapply(train[-1], function(x) min(10, length(unique(x)) - 1))
model <- as.formula(paste("V1 ~", paste(sprintf("s(%s, k = %d)", names(sizes), sizes), collapse = "+")))

log <- capture.output(qgam(dist ~ s(speed), data = cars, qu = 0.5))  # Loads the code.
seconds <- system.time(log <- capture.output(fit <- qgam(model, data = train, qu = as.numeric(arguments[2]))))
cat(seconds[["elapsed"]])
