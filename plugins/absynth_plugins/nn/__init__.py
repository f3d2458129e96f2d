"""What the plugins that use torch share."""
