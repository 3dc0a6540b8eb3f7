"""Turn untrusted text into HTML that is safe under the strict content security policy."""
