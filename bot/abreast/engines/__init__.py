"""The built-in engines. They are registered by entry point, as any other is, and nothing else imports them."""
