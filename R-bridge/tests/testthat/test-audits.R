est <- quantify(gold ~ gpt + llama, data = coded)

test_that("a formula and one table are Python's audit", {
  expect_estimate(est, "scores=['gpt', 'llama']")
  expect_estimate(
    quantify(gold ~ gpt, coded, by = ~region, weights = ~w, label_strata = ~gpt),
    "scores='gpt', by='region', weights='w', label_strata='gpt'"
  )
  expect_estimate(quantify(gold ~ features(a, b), coded), "features=['a', 'b']")
  expect_estimate(quantify(gold ~ . - y - w, coded), "exclude=['y', 'w']")
  worded <- transform(coded, text = paste("said", gpt, round(a)))
  expect_estimate(quantify(gold ~ words(text), worded), "text='text'", worded)
  expect_equal(coef(quantify(gold ~ 1, coded)), c(proportions(table(coded$gold))))
})

test_that("the table may come first, grouped or as a survey", {
  expect_equal(numbers(coded |> quantify(gold ~ gpt + llama)), numbers(est))
  expect_equal(numbers(quantify(data = coded, formula = gold ~ gpt + llama)), numbers(est))
  expect_equal(
    as.data.frame(coded |> dplyr::group_by(region) |> quantify(gold ~ gpt)),
    as.data.frame(quantify(gold ~ gpt, coded, by = "region"))
  )
  design <- survey::svydesign(~1, strata = ~region, weights = ~w, data = coded)
  expect_estimate(quantify(gold ~ gpt, design), "scores='gpt', weights='w', strata='region'")
  whole <- survey::svymean(~y, design)
  expect_warning(labelled <- quantify(y ~ gpt, design), "every row")
  expect_equal(unname(SE(labelled)), unname(c(SE(whole))), tolerance = 0.01)
})

test_that("labels keep a factor's order, and a blank is no label", {
  typed <- transform(coded, gold = factor(replace(gold, is.na(gold), ""), c("c", "", "a", "b")))
  expect_equal(coef(quantify(gold ~ gpt + llama, typed)), coef(est)[c(3, 1, 2)], tolerance = 0.01)
  expect_named(coef(quantify(gold == "a" ~ I(gpt == "a"), coded)), c("FALSE", "TRUE"))
  dated <- transform(coded, day = as.Date("2024-02-28") + 0:2)
  expect_equal(unique(tidy(quantify(gold ~ gpt, dated, by = ~day))$day), unique(dated$day))
})

test_that("the summary sets the model and the labels beside the estimate", {
  shown <- summary(restarted(est))$table
  expect_equal(shown$model_count, as.vector(proportions(table(coded$gpt))))
  expect_equal(shown$labels_alone, as.vector(proportions(table(coded$gold))))
  expect_equal(side_by_side(est)[["count (llama)"]], as.vector(proportions(table(coded$llama))))
  rates <- model_accuracy(est)
  expect_equal(
    rates$estimate[rates$measure == "accuracy"][1], mean(coded$gpt == coded$gold, na.rm = TRUE),
    tolerance = 0.02
  )
  expect_gt(est$effective_labels, 200)
})

test_that("chosen rows carry their chances to the estimate", {
  unlabelled <- coded[names(coded) != "gold"]
  choose <- function(seed) withr::with_seed(seed, choose_rows(gold ~ gpt + llama, unlabelled, 150))
  sheet <- choose(1)
  expect_identical(sheet[names(unlabelled)], unlabelled)
  expect_equal(c(sum(sheet$chosen), sum(sheet$chance)), c(150, 150))
  expect_gt(min(sheet$chance[sheet$gpt != sheet$llama]), 0)
  expect_identical(choose(1), sheet)
  expect_false(identical(choose(2)$chosen, sheet$chosen))
  sheet$gold[sheet$chosen] <- sheet$y[sheet$chosen]
  expect_estimate(
    quantify(gold ~ gpt, sheet), "scores='gpt', label_probability='chance'",
    sheet[c("gold", "gpt", "chance")]
  )
  fit <- quantifier(y ~ a + b, train, "PACC", cv = 3)
  expect_equal(
    numbers(quantify(fit, sheet, labels = ~gold)),
    numbers(quantify(fit, coded, labels = sheet$gold, label_probability = sheet$chance))
  )
  expect_equal(sum(choose_rows(gold ~ gpt, sheet, 50)$chosen), 200)
  expect_gt(sum(choose_rows(unlabelled, ~gpt, width = 0.2)$chosen), 20)
})

test_that("pooled groups are Python's", {
  weekly <- transform(coded, week = 1:15)
  expect_estimate(
    pool_groups(gold ~ gpt, weekly, by = ~week), "scores='gpt', by='week', pool=True", weekly
  )
})

test_that("slips are named", {
  expect_error(quantify(gold ~ gtp, coded), "gtp")
  expect_error(quantify(gold ~ gpt, coded, weigths = ~w), "no option 'weigths'")
  expect_error(quantify(gold ~ gpt, coded, weights = 1:3), "each of the 900 rows")
  expect_error(quantify(gold ~ gpt + gold, coded), "cannot also")
  expect_error(quantify(~gpt, coded), "on its left")
  expect_error(quantify(coded, by = ~region), "give a formula")
  expect_error(side_by_side(difference(quantify(gold ~ gpt, coded, by = ~region))), "an audit")
})

test_that("labels that cannot stand for the rest are refused, with advice for R", {
  marked <- transform(coded, gold = replace(as.character(gold), is.na(gold), "not coded"))
  expect_error(quantify(gold ~ gpt, marked), "set those cells to NA")
  moved <- coded[order(is.na(coded$gold), coded$y), ]
  expect_equal(coef(quantify(gold ~ gpt + llama, moved)), coef(est), tolerance = 1e-4)
})
