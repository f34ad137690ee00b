"""Search by meaning: the models that embed text, storing their vectors, and searching those.

Until a model is set, only `settings` and `blend` are imported, as the rest needs optional packages.
"""
