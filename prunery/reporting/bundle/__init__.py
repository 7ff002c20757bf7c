"""A result as a folder to deploy, which needs neither torch nor Prunery."""
