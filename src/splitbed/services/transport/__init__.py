"""All that passes between units: TCP frames, Redis and Celery."""
