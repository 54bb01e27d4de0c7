"""The plant x' = f(x) + g(x)u: its vector field, its observer and its terms."""
