"""Where bytes come from: paths, globs, URLs, streams and archives."""
