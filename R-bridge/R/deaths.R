read_deaths <- function(source, coding = NULL, ...) {
  pyquant_call("epi.read_deaths", source, coding, ...)
}

simulate_deaths <- function(n_deaths = 1000, setting = "hospital", random_state = NULL) {
  pyquant_call("epi.simulate_deaths", n_deaths, setting, random_state = random_state)
}

fit_causes <- function(gold, deaths, ...) pyquant_call("epi.fit_causes", gold, deaths, ...)

cause_fractions <- function(gold = NULL, deaths, ...) {
  on_deaths("epi.cause_fractions", gold, deaths, named_options(...))
}

likeliest_causes <- function(gold, deaths, ...) {
  pyquant_call("epi.likeliest_causes", gold, deaths, ...)
}

correct_causes <- function(gold = NULL, deaths = NULL, assigned, ...) {
  options <- named_options(assigned = from_openva(assigned), ...)
  on_deaths("epi.correct_causes", gold, deaths, options)
}

on_deaths <- function(name, gold, deaths, options) {
  target <- unpack_table(deaths, options)
  options <- lapply(target$options, formula_columns)
  keeping_warnings(run("call", name, list(gold, target$data), options))
}

csmf_accuracy <- function(true, estimate, ...) {
  pyquant_call("epi.csmf_accuracy", true, estimate, ...)
}

validate_sites <- function(gold, ...) pyquant_call("epi.validate_sites", gold, ...)

validate_resampled <- function(gold, ...) pyquant_call("epi.validate_resampled", gold, ...)
