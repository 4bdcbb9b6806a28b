"""Builds the binary for a platform, and wraps it as a wheel, an npm package, a VS Code extension and an archive."""
