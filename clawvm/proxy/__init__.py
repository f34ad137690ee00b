"""The model proxy, apart from its HTTP.

`exchange` takes one request through its rounds, `session` holds that request's session, and
`dialects` has what differs between the providers' APIs.
"""
