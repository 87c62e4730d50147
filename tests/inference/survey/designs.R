# Simulates a sample in two stages, and stores the survey package's means and totals by region.
# Run from this folder: Rscript designs.R
suppressPackageStartupMessages(library(survey))
set.seed(2)

# Zone 1 holds two certainty villages, and zone 4 a single village of five.
villages <- data.frame(zone = rep(1:4, c(2, 6, 7, 1)), village = 1:16)
villages$villages <- c(2, 9, 30, 5)[villages$zone]
villages$homes <- sample(8:40, 16, replace = TRUE)
rows <- merge(villages, expand.grid(home = 1:6, person = 1:2))
n <- nrow(rows)
rows$w <- round(rows$villages / c(2, 6, 7, 1)[rows$zone] * rows$homes / 6, 2)
rows$age <- round(runif(n, 15, 80))
rows$sex <- sample(c("f", "m"), n, replace = TRUE)
rows$region <- sample(c("north", "south"), n, replace = TRUE)
rows$ill <- rbinom(n, 1, plogis(rnorm(16)[rows$village] + (rows$age - 50) / 20))
rows$merged <- pmin(rows$zone, 3)
rows$pair <- (rows$village - 1) %/% 2
write.csv(rows, "stages.csv", row.names = FALSE, quote = FALSE)

staged <- svydesign(~ village + home, strata = ~zone, fpc = ~ villages + homes, weights = ~w,
                    data = rows, nest = TRUE)
plain <- svydesign(~village, strata = ~merged, weights = ~w, data = rows)
paired <- svydesign(~village, strata = ~pair, weights = ~w, data = rows)
sexes <- data.frame(sex = c("f", "m"), Freq = c(1000, 1200))
margins <- c(2200, 1200, 2200 * 50)
jk1 <- as.svrepdesign(svydesign(~village, weights = ~w, data = rows))
jkn <- as.svrepdesign(plain)
fay <- as.svrepdesign(paired, type = "Fay", fay.rho = 0.3)
for (name in c("jk1", "jkn", "fay")) {
  factors <- as.matrix(get(name)$repweights)[match(1:16, rows$village), ]
  write.csv(factors, paste0(name, ".csv"), row.names = FALSE)
}
typed <- function(design, type, ...) {
  svrepdesign(data = rows, weights = ~w, repweights = weights(design, "analysis"), type = type, ...)
}
designs <- list(
  adjust = staged, average = staged, remove = staged,
  post_stratified = postStratify(plain, ~sex, sexes),
  linear = calibrate(plain, ~ sex + age, margins),
  negative = calibrate(plain, ~ sex + age, c(2200, 1200, 2200 * 63)),
  raking = calibrate(plain, ~ sex + age, margins, calfun = "raking", epsilon = 1e-12),
  logit = calibrate(plain, ~ sex + age, margins, calfun = "logit", bounds = c(0.5, 1.7),
                    epsilon = 1e-12),
  domain = subset(postStratify(plain, ~sex, sexes), age > 30 & village != 4),
  jk1 = jk1, jkn = jkn, fay = fay,
  sdr = typed(fay, "ACS", mse = TRUE), bootstrap = typed(fay, "bootstrap"), jk2 = typed(jkn, "JK2"),
  calibrated_replicates = calibrate(jkn, ~ sex + age, margins, compress = FALSE)
)

reference <- function(name) {
  options(survey.lonely.psu = if (name %in% c("average", "remove")) name else "adjust")
  design <- update(designs[[name]], n = 1 * (region == "north"), s = 1 * (region == "south"))
  total <- svytotal(~ I(ill * n) + I(ill * s), design)
  if (inherits(design, "svyrep.design")) {
    share <- withReplicates(design, function(w, d) tapply(w * d$ill, d$s, sum) / tapply(w, d$s, sum))
  } else {
    sums <- svytotal(~ cbind(ill * n, n, ill * s, s), design)
    names(sums) <- c("y1", "n1", "y2", "n2")
    share <- svycontrast(sums, list(quote(y1 / n1), quote(y2 / n2)))
  }
  values <- t(sapply(list(share, total), function(x) c(coef(x), vcov(x)[c(1, 2, 4)])))
  colnames(values) <- c("north", "south", "var_north", "covariance", "var_south")
  data.frame(design = name, quantity = c("share", "total"), signif(values, 10), df = degf(design))
}
write.csv(do.call(rbind, lapply(names(designs), reference)), "designs.csv", row.names = FALSE)
