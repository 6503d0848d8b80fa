"""The public methods: each resolves a call, builds its plan and shapes the result."""
