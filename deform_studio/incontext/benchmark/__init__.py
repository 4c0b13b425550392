"""The in-context benchmark: a seeded test set, the paper's metrics, baselines and tables.

```python
test_set = building.open_test_set("shapenetpart.npz", building.Options(limit=20))
scores = scoring.score(test_set, {"studio": methods.model_method(ds.load_model())})
print(tables.as_text(tables.summarise(test_set, scores)))
```
"""
