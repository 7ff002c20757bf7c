# A cross-encoder on pairs of texts, judged by how it ranks them.
name: stsb-reranker
model: {hub: cross-encoder/ms-marco-MiniLM-L6-v2}
dataset: {path: data/stsb, text: [0, 1], label: 2}
budget: {metric: spearman}
search: {time_limit_seconds: 1200}
