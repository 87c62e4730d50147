# Objects with the classes and parts that the sources of openVA and its packages give their fits.
ids <- c("d1", "d2", "d3")
chances <- matrix(
  c(0.7, 0.1, 0, 0.3, 0.9, 0), 3,
  dimnames = list(ids, c("HIV/AIDS related death", "Stroke"))
)
top <- c("HIV/AIDS related death", "Stroke", "Undetermined")
death <- function(id, cause, likelihood) {
  list(
    ID = id, CAUSE1 = cause, LIK1 = likelihood, CAUSE2 = " ", LIK2 = " ", CAUSE3 = " ", LIK3 = " ",
    wholeprob = c(a = 1)
  )
}
records <- list(death("d1", top[1], 70), death("d2", top[2], 90), death("d3", " ", " "))
fits <- list(
  interva = structure(list(ID = ids, VA5 = records), class = "interVA5"),
  interva = structure(list(ID = ids, VA = records), class = "interVA"),
  insilicova = structure(list(id = ids, indiv.prob = chances), class = "insilico"),
  interva = structure(list(ID = ids, VA2022 = records), class = "interVA2022"),
  eava = structure(list(ID = ids, cause = top, age_group = "child"), class = "eava"),
  tariff = structure(list(causes.test = data.frame(ID = ids, cause = top)), class = "tariff"),
  nbc = structure(
    list(prob = data.frame(CaseID = ids, chances, check.names = FALSE)),
    class = "nbc"
  )
)

test_that("each kind of fit gives its top causes, or its probabilities", {
  for (i in seq_along(fits)) {
    expected <- stats::setNames(list(ids, top), c("id", names(fits)[i]))
    expect_equal(lapply(read_assignments(fits[[i]]), as.character), expected)
  }
  expect_equal(read_assignments(fits[[1]], probabilities = TRUE)[["interva=Stroke"]], c(0, 0.9, 0))
  expect_equal(read_assignments(fits[[3]], "x", TRUE)[["x=Stroke"]], c(0.3, 0.9, 0))
})

test_that("fits are corrected by matrices of error rates", {
  said <- rep(colnames(chances), c(3100, 6900))
  many <- lapply(seq_along(said), function(i) death(i, said[i], 80))
  fit <- structure(list(VA5 = many), class = "interVA5")
  rates <- matrix(c(0.8, 0.1, 0.2, 0.9), 2, dimnames = rep(list(c("hiv", "Stroke")), 2))
  result <- correct_causes(
    NULL, NULL, from_openva(list(fit)),
    error_rates = list(interva = rates), cause_map = c("HIV/AIDS related death" = "hiv"), draws = 20
  )
  expect_equal(coef(result), c(hiv = 0.3, Stroke = 0.7), tolerance = 0.002)
})

test_that("error rates that were read keep their true causes", {
  file <- withr::local_tempfile(fileext = ".csv")
  rates <- data.frame(a = c(8, 1), b = c(2, 9), row.names = c("a", "b"))
  utils::write.csv(rates, file)
  deaths <- data.frame(said = rep(c("a", "b"), 50))
  correct <- function(own) coef(correct_causes(NULL, deaths, "said", error_rates = own, draws = 20))
  expect_equal(correct(read_error_rates(file)), correct(rates))
})
