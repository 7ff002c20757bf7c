# An embedder, judged by the neighbours that it keeps. The pairs' values are not used.
name: stsb-embedder
model: {hub: sentence-transformers/all-MiniLM-L6-v2}
dataset: {path: data/stsb, text: [0, 1], label: 2}
budget: {metric: neighbour_recall, maximal_relative_accuracy_degradation: 10}
search: {time_limit_seconds: 1200}
