# Usage: Rscript intervals.R IN_FILE OUT_FILE n tau...
# The input holds one series of n doubles for each tau. For each, writes the lower and upper ends of
# qgam's pointwise 95% interval, then those of rqss, whose lambda has the least Schwarz criterion.
suppressMessages({
  library(qgam)
  library(quantreg)
})
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[3])
taus <- as.numeric(arguments[-(1:3)])
series <- matrix(readBin(arguments[1], "double", n * length(taus)), n)

ends <- NULL
for (k in seq_along(taus)) {
  data <- data.frame(x = (1:n) / n, y = series[, k])
  capture.output(smooth <- qgam(y ~ s(x, k = 30), data = data, qu = taus[k]))
  at <- predict(smooth, se.fit = TRUE)
  fits <- lapply(0.005 * 2^(0:7), function(lambda) {
    eval(bquote(rqss(y ~ qss(x, lambda = .(lambda)), tau = .(taus[k]), data = data)))
  })
  best <- fits[[which.min(sapply(fits, AIC, k = -1))]]
  band <- predict(best, newdata = data, interval = "confidence", level = 0.95)
  ends <- c(ends, at$fit - 1.96 * at$se.fit, at$fit + 1.96 * at$se.fit, band[, 2], band[, 3])
}
writeBin(as.vector(ends), arguments[2])
