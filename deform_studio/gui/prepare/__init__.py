"""The Prepare workspace: from a raw scan to something that can become a solid."""
