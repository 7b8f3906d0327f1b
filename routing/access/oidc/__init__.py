"""The company's OpenID Connect provider: its people, its signing keys and its access tokens.

`provider` and `tokens` load the signature library, so they are imported only when HUB_OIDC_ISSUER is set.
"""
