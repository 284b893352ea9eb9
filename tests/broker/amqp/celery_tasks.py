"""The application of test_celery.py, for its worker and its client."""
import time

import celery

app = celery.Celery(backend="rpc://")
app.conf.update(task_queue_max_priority=5)


@app.task
def add(a, b):
    return a + b


@app.task(bind=True)
def succeed_at_the_third_try(task):
    if task.request.retries < 2:
        raise task.retry(countdown=0)
    return task.request.retries


@app.task
def fail():
    raise ValueError("as planned")


@app.task
def now():
    return time.time()
