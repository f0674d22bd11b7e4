"""Makes a claim and its false twin from one function."""

import lpmdp

PAIRS = {}  # by name: the true claim and its twin


def careless(over):
    def register(function):
        def variant(wrong):
            def sides(instance, **parameters):
                return function(instance, wrong=wrong, **parameters)

            return lpmdp.claim(function.__name__ + "_twin" * wrong, over=over)(sides)

        PAIRS[function.__name__] = variant(False), variant(True)
        return function

    return register
