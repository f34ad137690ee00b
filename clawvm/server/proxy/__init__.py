"""The model proxy: a provider's own routes, with each request fitted on its way through."""
