-- A SQLite database at revision 0003, written by the scripted trainer. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0003');
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('4738492b-1def-481f-9444-e8763e95e9be','1',1798608090000,1798608090000,'prunery');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE ended_sessions (
	id TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_ended_sessions PRIMARY KEY (id)
);
CREATE TABLE epochs (
	job_id TEXT NOT NULL, 
	"index" INTEGER NOT NULL, 
	phase TEXT NOT NULL, 
	rate DOUBLE NOT NULL, 
	loss DOUBLE, 
	metric DOUBLE, 
	details JSON NOT NULL, 
	CONSTRAINT pk_epochs PRIMARY KEY (job_id, "index"), 
	CONSTRAINT fk_epochs_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',0,'initial',0.1,1.09367721376474946737e+00,0.9771,'{"step": 0, "fraction": 1.0, "total_epochs": 1.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',1,'initial',0.1,5.39616836729692295193e-01,0.9771,'{"step": 0, "fraction": 1.0, "total_epochs": 2.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',2,'search',0.2,3.53034311129401146001e-01,0.9742,'{"step": 1, "fraction": 1.0, "total_epochs": 3.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',3,'search',0.2,2.63678030023584142327e-01,0.9742,'{"step": 1, "fraction": 1.0, "total_epochs": 4.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',4,'search',0.3,2.04985825787298375777e-01,9.71299999999999941202e-01,'{"step": 2, "fraction": 1.0, "total_epochs": 5.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',5,'search',0.3,1.82098475944561272177e-01,9.71299999999999941202e-01,'{"step": 2, "fraction": 1.0, "total_epochs": 6.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',6,'search',0.4,1.7571051317333644115e-01,9.68399999999999927524e-01,'{"step": 3, "fraction": 1.0, "total_epochs": 7.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',7,'search',0.4,1.48230799553857650607e-01,9.68399999999999927524e-01,'{"step": 3, "fraction": 1.0, "total_epochs": 8.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',8,'search',0.35,1.25448795300649673656e-01,0.96985,'{"step": 4, "fraction": 1.0, "total_epochs": 9.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',9,'search',0.35,1.17042049259180200304e-01,0.96985,'{"step": 4, "fraction": 1.0, "total_epochs": 10.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',10,'search',0.325,1.0845314442518759479e-01,0.970575,'{"step": 5, "fraction": 1.0, "total_epochs": 11.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',11,'search',0.325,1.03283350273462318225e-01,0.970575,'{"step": 5, "fraction": 1.0, "total_epochs": 12.0, "step_size": 0.1, "seconds": 0.1}');
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE frontier (
	job_id TEXT NOT NULL, 
	step INTEGER NOT NULL, 
	rate DOUBLE NOT NULL, 
	details JSON NOT NULL, 
	CONSTRAINT pk_frontier PRIMARY KEY (job_id, step), 
	CONSTRAINT fk_frontier_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "frontier" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',0,0.1,'{"validation": 0.9771, "parameters": 9000, "macs": 9000, "bytes": 36000, "latency_ms": 0.9, "precision": "f32"}');
INSERT INTO "frontier" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',1,0.2,'{"validation": 0.9742, "parameters": 8000, "macs": 8000, "bytes": 32000, "latency_ms": 0.8, "precision": "f32"}');
INSERT INTO "frontier" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',2,0.3,'{"validation": 0.9712999999999999, "parameters": 7000, "macs": 7000, "bytes": 28000, "latency_ms": 0.7, "precision": "f32"}');
INSERT INTO "frontier" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',5,0.325,'{"validation": 0.970575, "parameters": 6750, "macs": 6750, "bytes": 27000, "latency_ms": 0.675, "precision": "f32"}');
CREATE TABLE garbage (
	folder TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	CONSTRAINT pk_garbage PRIMARY KEY (folder)
);
CREATE TABLE jobs (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	status TEXT NOT NULL, 
	device TEXT NOT NULL, 
	ticket TEXT, 
	worker TEXT, 
	attempts INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	takeovers INTEGER NOT NULL, 
	threads INTEGER, 
	running_seconds DOUBLE NOT NULL, 
	stop_requested BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	started_at DATETIME, 
	finished_at DATETIME, 
	error JSON, 
	name TEXT, 
	folded_name TEXT NOT NULL, 
	idempotency_key TEXT, 
	phase TEXT, 
	steps INTEGER NOT NULL, 
	epochs INTEGER NOT NULL, 
	rounds INTEGER NOT NULL, 
	log_lines INTEGER NOT NULL, 
	metric TEXT, 
	higher_is_better BOOLEAN, 
	baseline DOUBLE, 
	threshold DOUBLE, 
	search_threshold DOUBLE, 
	best_rate DOUBLE, 
	outcome TEXT, 
	compression_rate DOUBLE, 
	files_expired BOOLEAN NOT NULL, 
	resolved JSON NOT NULL, 
	checkpoint JSON, 
	inputs JSON NOT NULL, 
	submitted JSON NOT NULL, 
	artifacts JSON NOT NULL, 
	result JSON, idle_seconds DOUBLE, idle_since DATETIME, 
	CONSTRAINT pk_jobs PRIMARY KEY (number), 
	CONSTRAINT uq_jobs_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT uq_jobs_id UNIQUE (id)
);
INSERT INTO "jobs" VALUES(1,'613e8513ac3147e59af3f4d85f5e9e6c','succeeded','cpu','5afba03541c84cd3bd37bfc063c1857c','vm-fcae0ff3',1,0,0,2,2.96714525999959732871e+00,0,'2026-12-30 05:21:26.705164','2026-12-30 05:21:31.458428','2026-12-30 05:21:34.466917',NULL,'federated','federated',NULL,'export',6,12,12,11,'accuracy',1,0.98,0.9702,0.9702,0.325,'compressed',0.325,0,'{"format_version": 1, "name": "federated", "task": null, "budget": {"metric": "accuracy", "maximal_relative_accuracy_degradation": null, "maximal_absolute_accuracy_degradation": null, "k": null, "class": null, "output": null, "holds_on": "new_data", "confidence": null, "expected_baseline": null, "also": []}, "search": {"mode": "adaptive_compression_level", "initial_training_phase_epochs": 5, "patience_epochs": 3, "initial_compression_rate_step": 0.1, "compression_rate_step_reduction_factor": 0.5, "minimal_compression_rate_step": 0.025, "lr_reduction_factor": 0.5, "maximal_compression_rate": 0.95, "maximal_total_epochs": 10000, "finishing_epochs": null, "time_limit_seconds": null}, "compression": {"algorithm": "filter_pruning", "cost": "auto", "structures": null, "schedule": "exponential", "initial_rate": 0.05, "target_rate": 0.1, "pruning_steps": 2, "ignored_scopes": [], "precision": "auto", "term_ranking": null, "code_width": null, "supervised": false}, "target": {"runtime": "openvino", "batch_size": 1, "threads": null, "cpu": "any", "precision_hint": null, "channel_multiple": null, "speedup": null, "max_bytes": null}, "training": {"optimizer": {"name": "adaptive_sgd", "momentum": 0.9, "backtrack_every": 32, "whiten": null}, "batch_size": null, "weight_decay": 0.0, "class_weights": null, "distillation": {"weight": 0.5, "temperature": 2.0}, "epochs": null, "seed": 0, "device": "auto", "threads": 2, "processes": null, "federated": null}, "require": {"test_verdict": null, "min_speedup": null, "max_bytes": null}, "tracking": {"mlflow": null}, "model": {"id": null, "path": null, "builtin": "mlp", "hub": null, "job": null, "weights": null, "hidden": null, "shift": null, "stratified": false, "outputs": null, "new_head": false}, "dataset": {"id": null, "path": null, "builtin": "digits", "train": null, "validation": null, "test": null, "unlabelled": null, "unseen": false, "screen": true, "classes": null, "label": null, "features": null, "text": null, "group": null, "time": null, "client": null, "ignore": [], "categorical": [], "standardize": null, "header": null, "separator": null, "sheet": null, "encoding": null, "decimal": null, "day_first": null, "terms": null, "max_tokens": null, "preprocessing": null, "augmentation": null, "ignore_label": null, "sample_rate": null}, "compare": {"models": ["logistic_regression", "linear_svm", "decision_tree", "knn"], "weightings": null, "c": [0.0], "q": [0.8], "neighbours": 10, "criteria": ["gini"], "folds": 5}}','{"keys": ["jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/checkpoint/baseline.bin", "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/checkpoint/f52553afc3e734c46f2a94133d5daabc99a02c59ea6bfac2f84566daecc97917.bin", "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/checkpoint/0/checkpoint.json"], "rows": 30}','[]','{"name": "federated", "model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}','[{"key": "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/out/model.bin", "bytes": 27, "sha256": "7b9687bf4e7d01b9f602d73c1874c8ab2199f0f1380c1cfdcd3e6e91392764bd"}, {"key": "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/out/model.onnx", "bytes": 28, "sha256": "70ae34330e9da96b0cdbaa52018a9144d4a1239525253adc695dac09ae727dd4"}, {"key": "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/out/model.pt2", "bytes": 27, "sha256": "5b82c0b852d019a9b8929b5bf28aadf945bb85ea0d4f85370c9f02946358d460"}, {"key": "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/out/model.xml", "bytes": 27, "sha256": "a7ed9ee9b33928628c0ccf232466f5e0645115495052ab5186f86febc04c25bd"}, {"key": "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/out/preprocessing.json", "bytes": 344, "sha256": "af076b5323f790826698f75be98bca3fe3fd75ef7c9f53d236320139131334dd"}, {"key": "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/out/report.html", "bytes": 263480, "sha256": "c1ace9254cfe3408eae2bf7dc1901bc3807f4fa22535af58977f26a77c79badd"}, {"key": "jobs/613e8513ac3147e59af3f4d85f5e9e6c/1/out/report.json", "bytes": 7418, "sha256": "ab54a37e3c7d51cadca2b9f69b4082e91b17bd47a99197919b4fc4d63d55b8c2"}]','{"format_version": 1, "outcome": "compressed", "stop_reason": "minimal_step", "metric": "accuracy", "higher_is_better": true, "threshold": 0.9702, "margin": null, "search_threshold": 0.9702, "compression_rate": 0.325, "removed": 0.325, "epochs": 12.0, "seconds": 1.0, "baseline": {"validation": 0.98, "test": 0.98, "parameters": 10000, "macs": 10000, "bytes": 40000, "zipped_bytes": null, "latency_ms": 1.0, "precision": "f32"}, "compressed": {"validation": 0.970575, "test": 0.970575, "parameters": 6750, "macs": 6750, "bytes": 27000, "zipped_bytes": null, "latency_ms": 0.675, "precision": "f32"}, "int8_alone": null, "time_by_operator": {}, "time_by_layer": [], "test_drop": {"value": 0.009425000000000017, "low": 0.0, "high": 0.0097, "verdict": "within"}, "budgets": [{"metric": "accuracy", "higher_is_better": true, "baseline": 0.98, "threshold": 0.9702, "margin": null, "compressed": 0.970575, "test_drop": {"value": 0.009425000000000017, "low": 0.0, "high": 0.0097, "verdict": "within"}}], "certificate": null, "hindsight": false, "unmet_requirements": [], "steps": [{"index": 0, "phase": "initial", "rate": 0.1, "step": 0.1, "epochs": 2.0, "metric": 0.9771, "threshold": null, "passed": true, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 2.0, "repeated": false, "stopped": false}, {"index": 1, "phase": "search", "rate": 0.2, "step": 0.1, "epochs": 2.0, "metric": 0.9742, "threshold": null, "passed": true, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 4.0, "repeated": false, "stopped": false}, {"index": 2, "phase": "search", "rate": 0.3, "step": 0.1, "epochs": 2.0, "metric": 0.9712999999999999, "threshold": null, "passed": true, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 6.0, "repeated": false, "stopped": false}, {"index": 3, "phase": "search", "rate": 0.4, "step": 0.1, "epochs": 2.0, "metric": 0.9683999999999999, "threshold": null, "passed": false, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 8.0, "repeated": false, "stopped": false}, {"index": 4, "phase": "search", "rate": 0.35, "step": 0.05, "epochs": 2.0, "metric": 0.96985, "threshold": null, "passed": false, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 10.0, "repeated": false, "stopped": false}, {"index": 5, "phase": "search", "rate": 0.325, "step": 0.025, "epochs": 2.0, "metric": 0.970575, "threshold": null, "passed": true, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 12.0, "repeated": false, "stopped": false}], "frontier": [{"step": 0, "rate": 0.1, "validation": 0.9771, "parameters": 9000, "macs": 9000, "bytes": 36000, "latency_ms": 0.9, "precision": "f32"}, {"step": 1, "rate": 0.2, "validation": 0.9742, "parameters": 8000, "macs": 8000, "bytes": 32000, "latency_ms": 0.8, "precision": "f32"}, {"step": 2, "rate": 0.3, "validation": 0.9712999999999999, "parameters": 7000, "macs": 7000, "bytes": 28000, "latency_ms": 0.7, "precision": "f32"}, {"step": 5, "rate": 0.325, "validation": 0.970575, "parameters": 6750, "macs": 6750, "bytes": 27000, "latency_ms": 0.675, "precision": "f32"}], "exports": [], "warnings": [], "widths": [], "left_whole": [], "left_whole_share": null, "classes": [], "class_metric": "recall", "differences": [], "drift": {}, "traffic": null, "splits": {"train": {"samples": 180, "origin": "given"}, "validation": {"samples": 180, "origin": "given"}, "test": {"samples": 180, "origin": "given"}}, "files": {"model.xml": "f32", "model.bin": "f32", "model.onnx": "f32", "model.pt2": "f32"}, "checksums": null, "job": {"format_version": 1, "name": "federated", "task": null, "budget": {"metric": "accuracy", "maximal_relative_accuracy_degradation": null, "maximal_absolute_accuracy_degradation": null, "k": null, "class": null, "output": null, "holds_on": "new_data", "confidence": null, "expected_baseline": null, "also": []}, "search": {"mode": "adaptive_compression_level", "initial_training_phase_epochs": 5, "patience_epochs": 3, "initial_compression_rate_step": 0.1, "compression_rate_step_reduction_factor": 0.5, "minimal_compression_rate_step": 0.025, "lr_reduction_factor": 0.5, "maximal_compression_rate": 0.95, "maximal_total_epochs": 10000, "finishing_epochs": null, "time_limit_seconds": null}, "compression": {"algorithm": "filter_pruning", "cost": "auto", "structures": null, "schedule": "exponential", "initial_rate": 0.05, "target_rate": 0.1, "pruning_steps": 2, "ignored_scopes": [], "precision": "auto", "term_ranking": null, "code_width": null, "supervised": false}, "target": {"runtime": "openvino", "batch_size": 1, "threads": null, "cpu": "any", "precision_hint": null, "channel_multiple": null, "speedup": null, "max_bytes": null}, "training": {"optimizer": {"name": "adaptive_sgd", "momentum": 0.9, "backtrack_every": 32, "whiten": null}, "batch_size": null, "weight_decay": 0.0, "class_weights": null, "distillation": {"weight": 0.5, "temperature": 2.0}, "epochs": null, "seed": 0, "device": "auto", "threads": 2, "processes": null, "federated": null}, "require": {"test_verdict": null, "min_speedup": null, "max_bytes": null}, "tracking": {"mlflow": null}, "model": {"id": null, "path": null, "builtin": "mlp", "hub": null, "job": null, "weights": null, "hidden": null, "shift": null, "stratified": false, "outputs": null, "new_head": false}, "dataset": {"id": null, "path": null, "builtin": "digits", "train": null, "validation": null, "test": null, "unlabelled": null, "unseen": false, "screen": true, "classes": null, "label": null, "features": null, "text": null, "group": null, "time": null, "client": null, "ignore": [], "categorical": [], "standardize": null, "header": null, "separator": null, "sheet": null, "encoding": null, "decimal": null, "day_first": null, "terms": null, "max_tokens": null, "preprocessing": null, "augmentation": null, "ignore_label": null, "sample_rate": null}, "compare": {"models": ["logistic_regression", "linear_svm", "decision_tree", "knn"], "weightings": null, "c": [0.0], "q": [0.8], "neighbours": 10, "criteria": ["gini"], "folds": 5}}, "sha256": {}, "versions": {}, "hardware": {}}',0.0,NULL);
INSERT INTO "jobs" VALUES(2,'382d15124e194655b3198d44b7380333','failed','cpu','4e97da21ed9742a8907730e7903bf5a4','vm-fcae0ff3',1,0,0,2,1.49850716400032979436e+00,0,'2026-12-30 05:21:34.516859','2026-12-30 05:21:34.752769','2026-12-30 05:21:36.260649','{"type": "about:blank", "title": "Unprocessable Entity", "status": 422, "code": "unknown_column", "detail": "Column ''lable'' is not in train.csv. Its columns are text, label.", "errors": [{"field": "dataset.label", "message": "Column ''lable'' is not in train.csv. Its columns are text, label."}]}','bad-input','bad-input',NULL,NULL,0,0,0,3,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'{"format_version": 1, "name": "bad-input", "task": null, "budget": {"metric": "accuracy", "maximal_relative_accuracy_degradation": null, "maximal_absolute_accuracy_degradation": null, "k": null, "class": null, "output": null, "holds_on": "new_data", "confidence": null, "expected_baseline": null, "also": []}, "search": {"mode": "adaptive_compression_level", "initial_training_phase_epochs": 5, "patience_epochs": 3, "initial_compression_rate_step": 0.1, "compression_rate_step_reduction_factor": 0.5, "minimal_compression_rate_step": 0.025, "lr_reduction_factor": 0.5, "maximal_compression_rate": 0.95, "maximal_total_epochs": 10000, "finishing_epochs": null, "time_limit_seconds": null}, "compression": {"algorithm": "filter_pruning", "cost": "auto", "structures": null, "schedule": "exponential", "initial_rate": 0.05, "target_rate": 0.1, "pruning_steps": 2, "ignored_scopes": [], "precision": "auto", "term_ranking": null, "code_width": null, "supervised": false}, "target": {"runtime": "openvino", "batch_size": 1, "threads": null, "cpu": "any", "precision_hint": null, "channel_multiple": null, "speedup": null, "max_bytes": null}, "training": {"optimizer": {"name": "adaptive_sgd", "momentum": 0.9, "backtrack_every": 32, "whiten": null}, "batch_size": null, "weight_decay": 0.0, "class_weights": null, "distillation": {"weight": 0.5, "temperature": 2.0}, "epochs": null, "seed": 0, "device": "auto", "threads": 2, "processes": null, "federated": null}, "require": {"test_verdict": null, "min_speedup": null, "max_bytes": null}, "tracking": {"mlflow": null}, "model": {"id": null, "path": null, "builtin": "mlp", "hub": null, "job": null, "weights": null, "hidden": null, "shift": null, "stratified": false, "outputs": null, "new_head": false}, "dataset": {"id": null, "path": null, "builtin": "digits", "train": null, "validation": null, "test": null, "unlabelled": null, "unseen": false, "screen": true, "classes": null, "label": null, "features": null, "text": null, "group": null, "time": null, "client": null, "ignore": [], "categorical": [], "standardize": null, "header": null, "separator": null, "sheet": null, "encoding": null, "decimal": null, "day_first": null, "terms": null, "max_tokens": null, "preprocessing": null, "augmentation": null, "ignore_label": null, "sample_rate": null}, "compare": {"models": ["logistic_regression", "linear_svm", "decision_tree", "knn"], "weightings": null, "c": [0.0], "q": [0.8], "neighbours": 10, "criteria": ["gini"], "folds": 5}}',NULL,'[]','{"name": "bad-input", "model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}','[]',NULL,0.0,NULL);
INSERT INTO "jobs" VALUES(3,'0b5af9e08bf84146af423175a3867b63','queued','cpu','55216c7d14c441ac8790b40c8098942d',NULL,0,0,0,NULL,0.0,0,'2026-12-30 05:21:47.710628',NULL,NULL,NULL,'queued','queued',NULL,NULL,0,0,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'{"format_version": 1, "name": "queued", "task": null, "budget": {"metric": "accuracy", "maximal_relative_accuracy_degradation": null, "maximal_absolute_accuracy_degradation": null, "k": null, "class": null, "output": null, "holds_on": "new_data", "confidence": null, "expected_baseline": null, "also": []}, "search": {"mode": "adaptive_compression_level", "initial_training_phase_epochs": 5, "patience_epochs": 3, "initial_compression_rate_step": 0.1, "compression_rate_step_reduction_factor": 0.5, "minimal_compression_rate_step": 0.025, "lr_reduction_factor": 0.5, "maximal_compression_rate": 0.95, "maximal_total_epochs": 10000, "finishing_epochs": null, "time_limit_seconds": null}, "compression": {"algorithm": "filter_pruning", "cost": "auto", "structures": null, "schedule": "exponential", "initial_rate": 0.05, "target_rate": 0.1, "pruning_steps": 2, "ignored_scopes": [], "precision": "auto", "term_ranking": null, "code_width": null, "supervised": false}, "target": {"runtime": "openvino", "batch_size": 1, "threads": null, "cpu": "any", "precision_hint": null, "channel_multiple": null, "speedup": null, "max_bytes": null}, "training": {"optimizer": {"name": "adaptive_sgd", "momentum": 0.9, "backtrack_every": 32, "whiten": null}, "batch_size": null, "weight_decay": 0.0, "class_weights": null, "distillation": {"weight": 0.5, "temperature": 2.0}, "epochs": null, "seed": 0, "device": "auto", "threads": null, "processes": null, "federated": null}, "require": {"test_verdict": null, "min_speedup": null, "max_bytes": null}, "tracking": {"mlflow": null}, "model": {"id": null, "path": null, "builtin": "mlp", "hub": null, "job": null, "weights": null, "hidden": null, "shift": null, "stratified": false, "outputs": null, "new_head": false}, "dataset": {"id": null, "path": null, "builtin": "digits", "train": null, "validation": null, "test": null, "unlabelled": null, "unseen": false, "screen": true, "classes": null, "label": null, "features": null, "text": null, "group": null, "time": null, "client": null, "ignore": [], "categorical": [], "standardize": null, "header": null, "separator": null, "sheet": null, "encoding": null, "decimal": null, "day_first": null, "terms": null, "max_tokens": null, "preprocessing": null, "augmentation": null, "ignore_label": null, "sample_rate": null}, "compare": {"models": ["logistic_regression", "linear_svm", "decision_tree", "knn"], "weightings": null, "c": [0.0], "q": [0.8], "neighbours": 10, "criteria": ["gini"], "folds": 5}}',NULL,'[]','{"name": "queued", "model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}','[]',NULL,NULL,'2026-12-30 05:21:47.721356');
CREATE TABLE log_lines (
	job_id TEXT NOT NULL, 
	"index" INTEGER NOT NULL, 
	level TEXT NOT NULL, 
	details JSON NOT NULL, 
	CONSTRAINT pk_log_lines PRIMARY KEY (job_id, "index"), 
	CONSTRAINT fk_log_lines_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',0,'info','{"time": "2026-12-30T05:21:26.744391Z", "message": "Submitted."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',1,'info','{"time": "2026-12-30T05:21:31.498917Z", "message": "Started on the worker vm-fcae0ff3."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',2,'info','{"time": "2026-12-30T05:21:33.444658Z", "message": "Phase: search."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',3,'info','{"time": "2026-12-30T05:21:33.509410Z", "message": "Step 0: rate 0.1 passed (0.9771)."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',4,'info','{"time": "2026-12-30T05:21:33.584475Z", "message": "Step 1: rate 0.2 passed (0.9742)."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',5,'info','{"time": "2026-12-30T05:21:33.663383Z", "message": "Step 2: rate 0.3 passed (0.9713)."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',6,'info','{"time": "2026-12-30T05:21:33.726870Z", "message": "Step 3: rate 0.4 failed (0.9684)."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',7,'info','{"time": "2026-12-30T05:21:33.788518Z", "message": "Step 4: rate 0.35 failed (0.9698)."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',8,'info','{"time": "2026-12-30T05:21:33.847148Z", "message": "Step 5: rate 0.325 passed (0.9706)."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',9,'info','{"time": "2026-12-30T05:21:33.874954Z", "message": "Phase: export."}');
INSERT INTO "log_lines" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',10,'info','{"time": "2026-12-30T05:21:34.466175Z", "message": "Finished: compressed (minimal_step)."}');
INSERT INTO "log_lines" VALUES('382d15124e194655b3198d44b7380333',0,'info','{"time": "2026-12-30T05:21:34.531552Z", "message": "Submitted."}');
INSERT INTO "log_lines" VALUES('382d15124e194655b3198d44b7380333',1,'info','{"time": "2026-12-30T05:21:34.763736Z", "message": "Started on the worker vm-fcae0ff3."}');
INSERT INTO "log_lines" VALUES('382d15124e194655b3198d44b7380333',2,'error','{"time": "2026-12-30T05:21:36.266597Z", "message": "Failed: Column ''lable'' is not in train.csv. Its columns are text, label."}');
INSERT INTO "log_lines" VALUES('0b5af9e08bf84146af423175a3867b63',0,'info','{"time": "2026-12-30T05:21:47.746370Z", "message": "Submitted."}');
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
INSERT INTO "operation_outputs" VALUES('4e97da21ed9742a8907730e7903bf5a4',1,'redeem','null',NULL,NULL,1798608094750,1798608096277,'portable_json','prunery',1798608096000);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
INSERT INTO "queues" VALUES('CA612C003CA64F81D20CB4D723509F76','jobs-cpu',NULL,1,NULL,NULL,1,0,0.25,1798608090000,1798608090143,'prunery',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('97492C227B55D4C30847A5ADDF89777F','tasks-cpu',NULL,1,NULL,NULL,1,0,0.25,1798608090000,1798608090155,'prunery',NULL,NULL,NULL,NULL);
CREATE TABLE rounds (
	job_id TEXT NOT NULL, 
	"index" INTEGER NOT NULL, 
	loss DOUBLE, 
	metric DOUBLE, 
	details JSON NOT NULL, 
	CONSTRAINT pk_rounds PRIMARY KEY (job_id, "index"), 
	CONSTRAINT fk_rounds_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',0,1.09367721376474946737e+00,0.9771,'{"epoch": 0, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',1,5.39616836729692295193e-01,0.9771,'{"epoch": 1, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',2,3.53034311129401146001e-01,0.9742,'{"epoch": 2, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',3,2.63678030023584142327e-01,0.9742,'{"epoch": 3, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',4,2.04985825787298375777e-01,9.71299999999999941202e-01,'{"epoch": 4, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',5,1.82098475944561272177e-01,9.71299999999999941202e-01,'{"epoch": 5, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',6,1.7571051317333644115e-01,9.68399999999999927524e-01,'{"epoch": 6, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',7,1.48230799553857650607e-01,9.68399999999999927524e-01,'{"epoch": 7, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',8,1.25448795300649673656e-01,0.96985,'{"epoch": 8, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',9,1.17042049259180200304e-01,0.96985,'{"epoch": 9, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',10,1.0845314442518759479e-01,0.970575,'{"epoch": 10, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',11,1.03283350273462318225e-01,0.970575,'{"epoch": 11, "clients": [0], "left_out": {}, "bytes_sent": 8}');
CREATE TABLE steps (
	job_id TEXT NOT NULL, 
	"index" INTEGER NOT NULL, 
	phase TEXT NOT NULL, 
	rate DOUBLE NOT NULL, 
	metric DOUBLE, 
	passed BOOLEAN NOT NULL, 
	details JSON NOT NULL, 
	CONSTRAINT pk_steps PRIMARY KEY (job_id, "index"), 
	CONSTRAINT fk_steps_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "steps" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',0,'initial',0.1,0.9771,1,'{"step": 0.1, "epochs": 2.0, "threshold": null, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 2.0, "repeated": false, "stopped": false}');
INSERT INTO "steps" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',1,'search',0.2,0.9742,1,'{"step": 0.1, "epochs": 2.0, "threshold": null, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 4.0, "repeated": false, "stopped": false}');
INSERT INTO "steps" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',2,'search',0.3,9.71299999999999941202e-01,1,'{"step": 0.1, "epochs": 2.0, "threshold": null, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 6.0, "repeated": false, "stopped": false}');
INSERT INTO "steps" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',3,'search',0.4,9.68399999999999927524e-01,0,'{"step": 0.1, "epochs": 2.0, "threshold": null, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 8.0, "repeated": false, "stopped": false}');
INSERT INTO "steps" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',4,'search',0.35,0.96985,0,'{"step": 0.05, "epochs": 2.0, "threshold": null, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 10.0, "repeated": false, "stopped": false}');
INSERT INTO "steps" VALUES('613e8513ac3147e59af3f4d85f5e9e6c',5,'search',0.325,0.970575,1,'{"step": 0.025, "epochs": 2.0, "threshold": null, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 12.0, "repeated": false, "stopped": false}');
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE tasks (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	status TEXT NOT NULL, 
	device TEXT NOT NULL, 
	ticket TEXT, 
	worker TEXT, 
	attempts INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	takeovers INTEGER NOT NULL, 
	threads INTEGER, 
	running_seconds DOUBLE NOT NULL, 
	stop_requested BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	started_at DATETIME, 
	finished_at DATETIME, 
	error JSON, 
	kind TEXT NOT NULL, 
	job_id TEXT, 
	arguments JSON NOT NULL, 
	inputs JSON NOT NULL, 
	submitted JSON NOT NULL, 
	artifacts JSON NOT NULL, 
	result JSON, idle_seconds DOUBLE, idle_since DATETIME, 
	CONSTRAINT pk_tasks PRIMARY KEY (number), 
	CONSTRAINT uq_tasks_id UNIQUE (id), 
	CONSTRAINT fk_tasks_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE TABLE uploads (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	bytes BIGINT NOT NULL, 
	sha256 TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_uploads PRIMARY KEY (number), 
	CONSTRAINT uq_uploads_id UNIQUE (id)
);
INSERT INTO "uploads" VALUES(1,'3b1d185ac89b40f7bed83f7bc4303cf3','dataset','table.csv',8,'81bf9fa83c6f7f151bd491a98cd7d933de3965289e3ebd77c6c425f7eaa16392','2026-12-30 05:21:26.679253');
CREATE TABLE workers (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	host TEXT NOT NULL, 
	machine TEXT NOT NULL, 
	device TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	threads INTEGER NOT NULL, 
	started_at DATETIME NOT NULL, 
	heartbeat_at DATETIME NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_workers PRIMARY KEY (number), 
	CONSTRAINT uq_workers_id UNIQUE (id)
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('4e97da21ed9742a8907730e7903bf5a4','{"namedArgs":{},"positionalArgs":["jobs","382d15124e194655b3198d44b7380333","4e97da21ed9742a8907730e7903bf5a4"]}',1798608094000);
INSERT INTO "workflow_input" VALUES('55216c7d14c441ac8790b40c8098942d','{"namedArgs":{},"positionalArgs":["jobs","0b5af9e08bf84146af423175a3867b63","55216c7d14c441ac8790b40c8098942d"]}',1798608107000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('4e97da21ed9742a8907730e7903bf5a4','null',NULL,1798608096000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('4e97da21ed9742a8907730e7903bf5a4','SUCCESS','run',NULL,NULL,NULL,NULL,NULL,NULL,'vm-fcae0ff3',1798608094000,1798608096000,'1',NULL,NULL,NULL,1,'jobs-cpu',NULL,NULL,NULL,1798608094000,NULL,2,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798608096000,'null',NULL,NULL,0,'prunery','1c289ad6-84e5-466e-8283-b69b9bbd1f05',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('55216c7d14c441ac8790b40c8098942d','ENQUEUED','run',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798608107000,1798608107000,'1',NULL,NULL,NULL,0,'jobs-cpu',NULL,NULL,NULL,NULL,NULL,3,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'prunery','c3a45e08-88ff-4047-812c-7b745c867fe0',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_jobs_status_number ON jobs (status, number);
CREATE INDEX ix_jobs_number_folded_name ON jobs (number, folded_name);
CREATE INDEX ix_tasks_status_number ON tasks (status, number);
CREATE INDEX ix_tasks_job_id ON tasks (job_id);
CREATE INDEX ix_uploads_kind_number ON uploads (kind, number);
CREATE INDEX ix_uploads_sha256 ON uploads (sha256);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
