test_that("options of every shape reach a method", {
  check <- function(code, ...) {
    whole <- paste0(code, ".fit(train[['a', 'b']], train.y).predict(new)")
    expect_python(predict(quantifier(y ~ a + b, train, ...), new), whole, train = train, new = new)
  }
  check("pq.Auto(n_estimators=20)", n_estimators = 20)
  check("pq.DMy(bins=(4, 6), cv=0.5)", method = "dmy", bins = c(4, 6), cv = 0.5)
  check("pq.CC(cv=None)", method = "CC", cv = NULL)
  check("pq.KingLu(bounds={'c': 0.2})", method = "KingLu", bounds = c(c = 0.2))
  check(
    "pq.Composite(bounds={'a': (None, 0.5)}, constraints=[({'c': 1, 'b': -1}, '>=', 0)])",
    method = "Composite", bounds = list(a = list(NULL, 0.5)),
    constraints = list(list(c(c = 1, b = -1), ">=", 0))
  )
  check(
    "pq.Composite(pq.matching.Histogram(3), 'hellinger')",
    method = "Composite", representation = component("Histogram", 3), loss = "hellinger"
  )
  check(
    "pq.OneVsAll(pq.DyS(bins=4), random_state=3)",
    method = component("OneVsAll", component("DyS", bins = 4)), random_state = 3
  )
  check(
    "pq.evaluation.GridSearch('DMy', {'bins': [2, 8]}, n_samples=10)",
    method = component("GridSearch", "DMy", list(bins = c(2, 8)), n_samples = 10)
  )
})

test_that("every method and function can be found and described", {
  expect_python(nrow(list_methods()), "len(pq.list_methods())")
  names <- list_functions()$name
  expect_true(all(c(list_methods()$method, "tasks.LBQ", "planning.plan") %in% names))
  expect_no_error(capture.output(for (name in names) pyquant_help(name)))
  expect_output(pyquant_help("PACC"), "classifier = NULL")
  expect_error(pyquant_call("nothing"), "list_functions")
})

test_that("ordinal, cost and regression results are Python's", {
  check <- function(value, code) expect_python(value, code, train = train, new = new)
  rated <- quantify(quantifier(ordered(y) ~ a + b, train, "OrdinalACC", weights = ~w), new)
  check(
    pyquant_member(rated, "mean_rating"),
    paste0(
      "pq.tasks.OrdinalACC(order=list('abc')).fit(train[['a', 'b']], train.y, train.w)",
      ".quantify(new).mean_rating()"
    )
  )
  check(
    quantify(quantifier(y == "a" ~ a + b, train, "GUT"), new, costs = ~w, replicates = 30),
    "pq.tasks.GUT().fit(train[['a', 'b']], train.y == 'a').quantify(new, new.w, replicates=30)"
  )
  check(
    quantify(quantifier(a ~ b + y, train, "RS"), new, quantiles = 0.5, replicates = 30),
    "pq.tasks.RS().fit(train[['b', 'y']], train.a).quantify(new, quantiles=0.5, replicates=30)"
  )
})

test_that("a network may be a matrix or an edge table", {
  withr::local_seed(1)
  party <- sample(c("left", "right"), 120, TRUE)
  links <- matrix(runif(120^2), 120) < ifelse(outer(party, party, "=="), 0.08, 0.01)
  known <- replace(party, 51:120, NA)
  edges <- as.data.frame(which(links, arr.ind = TRUE))
  nodes <- data.frame(node = 1:120, party = known)
  vote <- function(...) quantify_network(..., method = "EgoVote")
  result <- vote(links, known)
  code <- "pq.tasks.EgoVote().fit(edges, nodes).quantify()"
  expect_python(result, code, edges = edges, nodes = nodes)
  expect_equal(numbers(vote(Matrix::Matrix(links, sparse = TRUE), known)), numbers(result))
  expect_equal(numbers(vote(edges, nodes)), numbers(result))
  dimnames(links) <- rep(list(sprintf("n%03d", 1:120)), 2)
  expect_equal(numbers(vote(links, rev(setNames(known, rownames(links))))), numbers(result))
  expect_error(vote(edges, known), "table of node and value")
})

test_that("screening gives Rogan and Gladen's estimate", {
  result <- prevalence(c(town = 120, farm = 60), c(farm = 200, town = 1000), c(90, 100), 0.95)
  expect_equal(coef(result)[c(2, 4)], c("town:positive" = 0.07, "farm:positive" = 0.25) / 0.85)
  positives <- c(town = 120, farm = 60)
  own <- prevalence(positives, c(1000, 200), c(farm = 0.55, town = 0.9), c(sp = 0.95))
  expect_equal(unname(coef(own)[c(2, 4)]), c(0.07 / 0.85, 0.25 / 0.5))
  truth <- rep(c("ill", "well"), c(100, 200))
  said <- rep(c("ill", "well", "ill", "well"), c(90, 10, 10, 190))
  counts <- table(rep(c("ill", "well"), c(120, 880)))
  expect_equal(coef(correct_counts(table(said, truth), counts, "columns"))[["ill"]], 0.07 / 0.85)
  plan <- plan_study(0.1, sensitivity = 0.9, specificity = 0.95, prevalence = 0.1)
  code <- "pq.planning.plan(0.1, sensitivity=0.9, specificity=0.95, prevalence=0.1).labelled"
  expect_python(plan$labelled, code)
})

test_that("evaluation tables are Python's, and can be passed back", {
  errors <- evaluate_methods(y ~ a + b, train, c("CC", "ACC"), cv = 2, n_samples = 5, intervals = 0)
  code <- "(train[['a', 'b']], train.y, ['CC', 'ACC'], cv=2, n_samples=5, intervals=0)"
  expect_python(errors$ae, paste0("pq.evaluation.evaluate", code, ".ae"), train = train)
  league <- pyquant_call("league_table", errors)
  expect_equal(league$ae, as.vector(tapply(errors$ae, errors$method, mean)[league$method]))
  tested <- compare_methods(y ~ a + b, train, "ACC", test = new, groups = ~region, intervals = 0)
  expect_setequal(tested$method, c("ACC", "training shares"))
})

test_that("correct_causes takes a fit of openVA as it is", {
  said <- cbind(ID = 1:2000, cause = rep(c("a", "b"), c(620, 1380)))
  rates <- matrix(c(0.8, 0.1, 0.2, 0.9), 2, dimnames = rep(list(c("a", "b")), 2))
  fit <- structure(list(causes.test = said), class = "tariff")
  result <- correct_causes(assigned = fit, error_rates = rates, draws = 20)
  expect_equal(coef(result)[["a"]], (0.31 - 0.1) / (0.8 - 0.1), tolerance = 0.01)
})

test_that("cause fractions are Python's", {
  hospital <- simulate_deaths(400, random_state = 0)
  community <- simulate_deaths(300, "community", random_state = 0)
  rules <- list(Maternal = list(sex = "female", age = c(12, 49)))
  fit <- restarted(fit_causes(hospital, community, method = "PACC"))
  expect_python(
    cause_fractions(hospital, community, method = fit, by = ~ site + sex, restrict = rules),
    paste(
      "pq.epi.cause_fractions(pq.epi.simulate_deaths(400),",
      "pq.epi.simulate_deaths(300, 'community'), method='PACC', by=['site', 'sex'],",
      "restrict={'Maternal': {'sex': 'female', 'age': (12, 49)}})"
    )
  )
  tool <- function(...) numbers(correct_causes(hospital, ..., assigned = "assigned", draws = 100))
  community$cause <- NULL
  expect_equal(tool(dplyr::group_by(community, site)), tool(community, by = ~site))
  answers <- data.frame(fever = c("Y", "", "."), cough = c("", "Y", "Y"))
  expect_equal(read_deaths(answers, "who2012")$fever, c(1, 0, NA))
  withr::local_seed(4)
  first <- simulate_deaths(20)
  expect_false(identical(simulate_deaths(20), first))
  withr::local_seed(4)
  expect_identical(simulate_deaths(20), first)
})
