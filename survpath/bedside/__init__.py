"""The re-staging page and its JSON API."""
