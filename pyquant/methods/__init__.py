"""The quantifiers, one family in each module. `pyquant.methods.registry` finds them."""
