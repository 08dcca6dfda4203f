"""The page in the browser, its logins, and its form for a local run."""
