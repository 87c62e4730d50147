long <- transform(coded, site = 1:2, week = 1:10)
long[c("gold", "gpt")] <- lapply(long[c("gold", "gpt")], sub, pattern = "a", replacement = paste(
  "Other and unspecified noncommunicable diseases"
))
est <- quantify(gold ~ gpt, long, by = ~site)
trend <- quantify(gold ~ gpt, long, by = ~week)

# The lines of text on the page.
drawn <- function(code) {
  file <- withr::local_tempfile()
  withr::with_pdf(file, code, compress = FALSE, useKerning = FALSE)
  lines <- grep("Tj$", readLines(file, warn = FALSE), value = TRUE, useBytes = TRUE)
  sub(".*\\((.*)\\) Tj$", "\\1", lines)
}

test_that("both plots wrap long names and title their legend", {
  wanted <- c("Other and unspecified", "noncommunicable diseases", "site", "1", "2")
  expect_contains(drawn(plot(est)), wanted)
  expect_contains(expect_no_warning(drawn(print(ggplot2::autoplot(est)))), wanted)
})

test_that("groups that are numbers make a trend", {
  expect_contains(drawn(plot(trend)), c("week", "class", "10"))
  band <- ggplot2::layer_data(ggplot2::autoplot(trend, level = 0.8))
  expect_equal(sort(band$ymax), sort(unname(confint(trend, level = 0.8)[, 2])))
})

test_that("a plot holds its intervals, and puts the margins back", {
  withr::local_pdf(NULL)
  margins <- par("mai")
  plot(ratio(est))
  plot(est, main = "Shares")
  expect_true(par("usr")[2] >= max(confint(est)) && identical(par("mai"), margins))
})
