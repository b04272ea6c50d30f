"""The one path that every call takes, whichever model it goes to: the cache, the limits and retries."""
