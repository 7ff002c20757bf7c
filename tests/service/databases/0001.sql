-- A SQLite database at revision 0001, written by the scripted trainer. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('279d7d83-1694-4f29-bb67-9a212e7f8b3c','1',1798230534000,1798230534000,'prunery');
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
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',0,'initial',0.1,1.09367721376474946737e+00,0.9771,'{"step": 0, "fraction": 1.0, "total_epochs": 1.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',1,'initial',0.1,5.39616836729692295193e-01,0.9771,'{"step": 0, "fraction": 1.0, "total_epochs": 2.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',2,'search',0.2,3.53034311129401146001e-01,0.9742,'{"step": 1, "fraction": 1.0, "total_epochs": 3.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',3,'search',0.2,2.63678030023584142327e-01,0.9742,'{"step": 1, "fraction": 1.0, "total_epochs": 4.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',4,'search',0.3,2.04985825787298375777e-01,9.71299999999999941202e-01,'{"step": 2, "fraction": 1.0, "total_epochs": 5.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',5,'search',0.3,1.82098475944561272177e-01,9.71299999999999941202e-01,'{"step": 2, "fraction": 1.0, "total_epochs": 6.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',6,'search',0.4,1.7571051317333644115e-01,9.68399999999999927524e-01,'{"step": 3, "fraction": 1.0, "total_epochs": 7.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',7,'search',0.4,1.48230799553857650607e-01,9.68399999999999927524e-01,'{"step": 3, "fraction": 1.0, "total_epochs": 8.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',8,'search',0.35,1.25448795300649673656e-01,0.96985,'{"step": 4, "fraction": 1.0, "total_epochs": 9.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',9,'search',0.35,1.17042049259180200304e-01,0.96985,'{"step": 4, "fraction": 1.0, "total_epochs": 10.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',10,'search',0.325,1.0845314442518759479e-01,0.970575,'{"step": 5, "fraction": 1.0, "total_epochs": 11.0, "step_size": 0.1, "seconds": 0.1}');
INSERT INTO "epochs" VALUES('11600eae90b94f1bab975e441c268eb9',11,'search',0.325,1.03283350273462318225e-01,0.970575,'{"step": 5, "fraction": 1.0, "total_epochs": 12.0, "step_size": 0.1, "seconds": 0.1}');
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
INSERT INTO "frontier" VALUES('11600eae90b94f1bab975e441c268eb9',0,0.1,'{"validation": 0.9771, "parameters": 9000, "macs": 9000, "bytes": 36000, "latency_ms": 0.9, "precision": "f32"}');
INSERT INTO "frontier" VALUES('11600eae90b94f1bab975e441c268eb9',1,0.2,'{"validation": 0.9742, "parameters": 8000, "macs": 8000, "bytes": 32000, "latency_ms": 0.8, "precision": "f32"}');
INSERT INTO "frontier" VALUES('11600eae90b94f1bab975e441c268eb9',2,0.3,'{"validation": 0.9712999999999999, "parameters": 7000, "macs": 7000, "bytes": 28000, "latency_ms": 0.7, "precision": "f32"}');
INSERT INTO "frontier" VALUES('11600eae90b94f1bab975e441c268eb9',5,0.325,'{"validation": 0.970575, "parameters": 6750, "macs": 6750, "bytes": 27000, "latency_ms": 0.675, "precision": "f32"}');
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
	result JSON, 
	CONSTRAINT pk_jobs PRIMARY KEY (number), 
	CONSTRAINT uq_jobs_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT uq_jobs_id UNIQUE (id)
);
INSERT INTO "jobs" VALUES(1,'11600eae90b94f1bab975e441c268eb9','succeeded','cpu','f6f9c9d8a28249a49e2e36ba42a38e11','vm-25be0e59',1,0,0,2,3.03946410809999179036e+01,0,'2026-12-25 20:28:09.181771','2026-12-25 20:28:58.197812','2026-12-25 20:29:29.035026',NULL,'federated','federated',NULL,'export',6,12,12,11,'accuracy',1,0.98,0.9702,0.9702,0.325,'compressed',0.325,0,'{"format_version": 1, "name": "federated", "budget": {"metric": "accuracy", "maximal_relative_accuracy_degradation": null, "maximal_absolute_accuracy_degradation": null, "k": null, "class": null, "output": null, "confidence": null, "expected_baseline": null, "also": []}, "search": {"mode": "adaptive_compression_level", "initial_training_phase_epochs": 5, "patience_epochs": 3, "initial_compression_rate_step": 0.1, "compression_rate_step_reduction_factor": 0.5, "minimal_compression_rate_step": 0.025, "lr_reduction_factor": 0.5, "maximal_compression_rate": 0.95, "maximal_total_epochs": 10000, "time_limit_seconds": null}, "compression": {"algorithm": "filter_pruning", "schedule": "exponential", "initial_rate": 0.05, "target_rate": 0.1, "pruning_steps": 2, "ignored_scopes": [], "precision": "auto"}, "target": {"batch_size": 1, "threads": null, "cpu": "any", "channel_multiple": null}, "training": {"optimizer": {"name": "adaptive_sgd", "momentum": 0.9, "backtrack_every": 32, "whiten": null}, "batch_size": null, "weight_decay": 0.0, "class_weights": null, "distillation": {"weight": 0.5, "temperature": 2.0}, "epochs": null, "seed": 0, "device": "auto", "threads": 2, "federated": null}, "require": {"test_verdict": null, "min_speedup": null, "max_bytes": null}, "model": {"id": null, "path": null, "builtin": "mlp", "hub": null, "job": null, "weights": null, "hidden": null, "outputs": null}, "dataset": {"id": null, "path": null, "builtin": "digits", "train": null, "validation": null, "test": null, "unseen": false, "classes": null, "label": null, "text": null, "group": null, "client": null, "ignore": [], "categorical": [], "standardize": null, "header": null, "separator": null, "sheet": null, "encoding": null, "decimal": null, "day_first": null, "terms": null, "max_tokens": null, "preprocessing": null, "augmentation": null}}','{"keys": ["jobs/11600eae90b94f1bab975e441c268eb9/1/checkpoint/baseline.bin", "jobs/11600eae90b94f1bab975e441c268eb9/1/checkpoint/f52553afc3e734c46f2a94133d5daabc99a02c59ea6bfac2f84566daecc97917.bin", "jobs/11600eae90b94f1bab975e441c268eb9/1/checkpoint/0/checkpoint.json"], "rows": 30}','[]','{"name": "federated", "model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}','[{"key": "jobs/11600eae90b94f1bab975e441c268eb9/1/out/model.bin", "bytes": 27, "sha256": "7b9687bf4e7d01b9f602d73c1874c8ab2199f0f1380c1cfdcd3e6e91392764bd"}, {"key": "jobs/11600eae90b94f1bab975e441c268eb9/1/out/model.onnx", "bytes": 28, "sha256": "70ae34330e9da96b0cdbaa52018a9144d4a1239525253adc695dac09ae727dd4"}, {"key": "jobs/11600eae90b94f1bab975e441c268eb9/1/out/model.pt2", "bytes": 27, "sha256": "5b82c0b852d019a9b8929b5bf28aadf945bb85ea0d4f85370c9f02946358d460"}, {"key": "jobs/11600eae90b94f1bab975e441c268eb9/1/out/model.xml", "bytes": 27, "sha256": "a7ed9ee9b33928628c0ccf232466f5e0645115495052ab5186f86febc04c25bd"}, {"key": "jobs/11600eae90b94f1bab975e441c268eb9/1/out/preprocessing.json", "bytes": 253, "sha256": "605cf626b6ca65aced6269cb408d09606191618ae918fb3d98d203ed7b20b18c"}, {"key": "jobs/11600eae90b94f1bab975e441c268eb9/1/out/report.html", "bytes": 260013, "sha256": "424b355965071418c27bbc7d177c6f756a726a2c7aa0a0320ac92ae694e2b328"}, {"key": "jobs/11600eae90b94f1bab975e441c268eb9/1/out/report.json", "bytes": 6401, "sha256": "7a99befdf43b2ab8b73f3b1ce3e6f5c19cb11b664eb0751583a7ba6c6684fe04"}]','{"format_version": 1, "outcome": "compressed", "stop_reason": "minimal_step", "metric": "accuracy", "higher_is_better": true, "threshold": 0.9702, "search_threshold": 0.9702, "compression_rate": 0.325, "removed": 0.325, "epochs": 12.0, "seconds": 1.0, "baseline": {"validation": 0.98, "test": 0.98, "parameters": 10000, "macs": 10000, "bytes": 40000, "zipped_bytes": null, "latency_ms": 1.0, "precision": "f32"}, "compressed": {"validation": 0.970575, "test": 0.970575, "parameters": 6750, "macs": 6750, "bytes": 27000, "zipped_bytes": null, "latency_ms": 0.675, "precision": "f32"}, "test_drop": {"value": 0.009425000000000017, "low": 0.0, "high": 0.0097, "verdict": "within"}, "budgets": [{"metric": "accuracy", "higher_is_better": true, "baseline": 0.98, "threshold": 0.9702, "compressed": 0.970575, "test_drop": {"value": 0.009425000000000017, "low": 0.0, "high": 0.0097, "verdict": "within"}}], "certificate": null, "hindsight": false, "unmet_requirements": [], "steps": [{"index": 0, "phase": "initial", "rate": 0.1, "step": 0.1, "epochs": 2.0, "metric": 0.9771, "passed": true, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 2.0, "repeated": false}, {"index": 1, "phase": "search", "rate": 0.2, "step": 0.1, "epochs": 2.0, "metric": 0.9742, "passed": true, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 4.0, "repeated": false}, {"index": 2, "phase": "search", "rate": 0.3, "step": 0.1, "epochs": 2.0, "metric": 0.9712999999999999, "passed": true, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 6.0, "repeated": false}, {"index": 3, "phase": "search", "rate": 0.4, "step": 0.1, "epochs": 2.0, "metric": 0.9683999999999999, "passed": false, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 8.0, "repeated": false}, {"index": 4, "phase": "search", "rate": 0.35, "step": 0.05, "epochs": 2.0, "metric": 0.96985, "passed": false, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 10.0, "repeated": false}, {"index": 5, "phase": "search", "rate": 0.325, "step": 0.025, "epochs": 2.0, "metric": 0.970575, "passed": true, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 12.0, "repeated": false}], "frontier": [{"step": 0, "rate": 0.1, "validation": 0.9771, "parameters": 9000, "macs": 9000, "bytes": 36000, "latency_ms": 0.9, "precision": "f32"}, {"step": 1, "rate": 0.2, "validation": 0.9742, "parameters": 8000, "macs": 8000, "bytes": 32000, "latency_ms": 0.8, "precision": "f32"}, {"step": 2, "rate": 0.3, "validation": 0.9712999999999999, "parameters": 7000, "macs": 7000, "bytes": 28000, "latency_ms": 0.7, "precision": "f32"}, {"step": 5, "rate": 0.325, "validation": 0.970575, "parameters": 6750, "macs": 6750, "bytes": 27000, "latency_ms": 0.675, "precision": "f32"}], "exports": [], "warnings": [], "widths": [], "left_whole": [], "classes": [], "drift": {}, "traffic": null, "splits": {"train": {"samples": 180, "origin": "given"}, "validation": {"samples": 180, "origin": "given"}, "test": {"samples": 180, "origin": "given"}}, "files": {}, "job": {"format_version": 1, "name": "federated", "budget": {"metric": "accuracy", "maximal_relative_accuracy_degradation": null, "maximal_absolute_accuracy_degradation": null, "k": null, "class": null, "output": null, "confidence": null, "expected_baseline": null, "also": []}, "search": {"mode": "adaptive_compression_level", "initial_training_phase_epochs": 5, "patience_epochs": 3, "initial_compression_rate_step": 0.1, "compression_rate_step_reduction_factor": 0.5, "minimal_compression_rate_step": 0.025, "lr_reduction_factor": 0.5, "maximal_compression_rate": 0.95, "maximal_total_epochs": 10000, "time_limit_seconds": null}, "compression": {"algorithm": "filter_pruning", "schedule": "exponential", "initial_rate": 0.05, "target_rate": 0.1, "pruning_steps": 2, "ignored_scopes": [], "precision": "auto"}, "target": {"batch_size": 1, "threads": null, "cpu": "any", "channel_multiple": null}, "training": {"optimizer": {"name": "adaptive_sgd", "momentum": 0.9, "backtrack_every": 32, "whiten": null}, "batch_size": null, "weight_decay": 0.0, "class_weights": null, "distillation": {"weight": 0.5, "temperature": 2.0}, "epochs": null, "seed": 0, "device": "auto", "threads": 2, "federated": null}, "require": {"test_verdict": null, "min_speedup": null, "max_bytes": null}, "model": {"id": null, "path": null, "builtin": "mlp", "hub": null, "job": null, "weights": null, "hidden": null, "outputs": null}, "dataset": {"id": null, "path": null, "builtin": "digits", "train": null, "validation": null, "test": null, "unseen": false, "classes": null, "label": null, "text": null, "group": null, "client": null, "ignore": [], "categorical": [], "standardize": null, "header": null, "separator": null, "sheet": null, "encoding": null, "decimal": null, "day_first": null, "terms": null, "max_tokens": null, "preprocessing": null, "augmentation": null}}, "sha256": {}, "versions": {}, "hardware": {}}');
INSERT INTO "jobs" VALUES(2,'9924e2ac903e45ec98b65913ab72e7ae','failed','cpu','d860415a1f6540bf958790f723517968','vm-25be0e59',1,0,0,2,1.61167812749999939114e+01,0,'2026-12-25 20:29:29.645194','2026-12-25 20:29:32.903079','2026-12-25 20:29:49.174465','{"type": "about:blank", "title": "Unprocessable Entity", "status": 422, "code": "unknown_column", "detail": "Column ''lable'' is not in train.csv. Its columns are text, label.", "errors": [{"field": "dataset.label", "message": "Column ''lable'' is not in train.csv. Its columns are text, label."}]}','bad-input','bad-input',NULL,NULL,0,0,0,3,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'{"format_version": 1, "name": "bad-input", "budget": {"metric": "accuracy", "maximal_relative_accuracy_degradation": null, "maximal_absolute_accuracy_degradation": null, "k": null, "class": null, "output": null, "confidence": null, "expected_baseline": null, "also": []}, "search": {"mode": "adaptive_compression_level", "initial_training_phase_epochs": 5, "patience_epochs": 3, "initial_compression_rate_step": 0.1, "compression_rate_step_reduction_factor": 0.5, "minimal_compression_rate_step": 0.025, "lr_reduction_factor": 0.5, "maximal_compression_rate": 0.95, "maximal_total_epochs": 10000, "time_limit_seconds": null}, "compression": {"algorithm": "filter_pruning", "schedule": "exponential", "initial_rate": 0.05, "target_rate": 0.1, "pruning_steps": 2, "ignored_scopes": [], "precision": "auto"}, "target": {"batch_size": 1, "threads": null, "cpu": "any", "channel_multiple": null}, "training": {"optimizer": {"name": "adaptive_sgd", "momentum": 0.9, "backtrack_every": 32, "whiten": null}, "batch_size": null, "weight_decay": 0.0, "class_weights": null, "distillation": {"weight": 0.5, "temperature": 2.0}, "epochs": null, "seed": 0, "device": "auto", "threads": 2, "federated": null}, "require": {"test_verdict": null, "min_speedup": null, "max_bytes": null}, "model": {"id": null, "path": null, "builtin": "mlp", "hub": null, "job": null, "weights": null, "hidden": null, "outputs": null}, "dataset": {"id": null, "path": null, "builtin": "digits", "train": null, "validation": null, "test": null, "unseen": false, "classes": null, "label": null, "text": null, "group": null, "client": null, "ignore": [], "categorical": [], "standardize": null, "header": null, "separator": null, "sheet": null, "encoding": null, "decimal": null, "day_first": null, "terms": null, "max_tokens": null, "preprocessing": null, "augmentation": null}}',NULL,'[]','{"name": "bad-input", "model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}','[]',NULL);
INSERT INTO "jobs" VALUES(3,'516fe512e07c49d1978b97f1e00ed3b9','queued','cpu','20e27686a93a4459ba1290a267d33276',NULL,0,0,0,NULL,0.0,0,'2026-12-25 20:31:17.933777',NULL,NULL,NULL,'queued','queued',NULL,NULL,0,0,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'{"format_version": 1, "name": "queued", "budget": {"metric": "accuracy", "maximal_relative_accuracy_degradation": null, "maximal_absolute_accuracy_degradation": null, "k": null, "class": null, "output": null, "confidence": null, "expected_baseline": null, "also": []}, "search": {"mode": "adaptive_compression_level", "initial_training_phase_epochs": 5, "patience_epochs": 3, "initial_compression_rate_step": 0.1, "compression_rate_step_reduction_factor": 0.5, "minimal_compression_rate_step": 0.025, "lr_reduction_factor": 0.5, "maximal_compression_rate": 0.95, "maximal_total_epochs": 10000, "time_limit_seconds": null}, "compression": {"algorithm": "filter_pruning", "schedule": "exponential", "initial_rate": 0.05, "target_rate": 0.1, "pruning_steps": 2, "ignored_scopes": [], "precision": "auto"}, "target": {"batch_size": 1, "threads": null, "cpu": "any", "channel_multiple": null}, "training": {"optimizer": {"name": "adaptive_sgd", "momentum": 0.9, "backtrack_every": 32, "whiten": null}, "batch_size": null, "weight_decay": 0.0, "class_weights": null, "distillation": {"weight": 0.5, "temperature": 2.0}, "epochs": null, "seed": 0, "device": "auto", "threads": null, "federated": null}, "require": {"test_verdict": null, "min_speedup": null, "max_bytes": null}, "model": {"id": null, "path": null, "builtin": "mlp", "hub": null, "job": null, "weights": null, "hidden": null, "outputs": null}, "dataset": {"id": null, "path": null, "builtin": "digits", "train": null, "validation": null, "test": null, "unseen": false, "classes": null, "label": null, "text": null, "group": null, "client": null, "ignore": [], "categorical": [], "standardize": null, "header": null, "separator": null, "sheet": null, "encoding": null, "decimal": null, "day_first": null, "terms": null, "max_tokens": null, "preprocessing": null, "augmentation": null}}',NULL,'[]','{"name": "queued", "model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}','[]',NULL);
CREATE TABLE log_lines (
	job_id TEXT NOT NULL, 
	"index" INTEGER NOT NULL, 
	level TEXT NOT NULL, 
	details JSON NOT NULL, 
	CONSTRAINT pk_log_lines PRIMARY KEY (job_id, "index"), 
	CONSTRAINT fk_log_lines_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',0,'info','{"time": "2026-12-25T20:28:09.857539Z", "message": "Submitted."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',1,'info','{"time": "2026-12-25T20:28:58.611572Z", "message": "Started on the worker vm-25be0e59."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',2,'info','{"time": "2026-12-25T20:29:19.297446Z", "message": "Phase: search."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',3,'info','{"time": "2026-12-25T20:29:20.064136Z", "message": "Step 0: rate 0.1 passed (0.9771)."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',4,'info','{"time": "2026-12-25T20:29:21.002384Z", "message": "Step 1: rate 0.2 passed (0.9742)."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',5,'info','{"time": "2026-12-25T20:29:21.940531Z", "message": "Step 2: rate 0.3 passed (0.9713)."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',6,'info','{"time": "2026-12-25T20:29:23.234801Z", "message": "Step 3: rate 0.4 failed (0.9684)."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',7,'info','{"time": "2026-12-25T20:29:24.006533Z", "message": "Step 4: rate 0.35 failed (0.9698)."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',8,'info','{"time": "2026-12-25T20:29:24.851184Z", "message": "Step 5: rate 0.325 passed (0.9706)."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',9,'info','{"time": "2026-12-25T20:29:25.373459Z", "message": "Phase: export."}');
INSERT INTO "log_lines" VALUES('11600eae90b94f1bab975e441c268eb9',10,'info','{"time": "2026-12-25T20:29:29.020763Z", "message": "Finished: compressed (minimal_step)."}');
INSERT INTO "log_lines" VALUES('9924e2ac903e45ec98b65913ab72e7ae',0,'info','{"time": "2026-12-25T20:29:32.598328Z", "message": "Submitted."}');
INSERT INTO "log_lines" VALUES('9924e2ac903e45ec98b65913ab72e7ae',1,'info','{"time": "2026-12-25T20:29:33.043074Z", "message": "Started on the worker vm-25be0e59."}');
INSERT INTO "log_lines" VALUES('9924e2ac903e45ec98b65913ab72e7ae',2,'error','{"time": "2026-12-25T20:29:49.186640Z", "message": "Failed: Column ''lable'' is not in train.csv. Its columns are text, label."}');
INSERT INTO "log_lines" VALUES('516fe512e07c49d1978b97f1e00ed3b9',0,'info','{"time": "2026-12-25T20:31:18.271416Z", "message": "Submitted."}');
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
INSERT INTO "operation_outputs" VALUES('f6f9c9d8a28249a49e2e36ba42a38e11',1,'redeem','null',NULL,NULL,1798230537994,1798230569274,'portable_json','prunery',1798230569000);
INSERT INTO "operation_outputs" VALUES('d860415a1f6540bf958790f723517968',1,'redeem','null',NULL,NULL,1798230572901,1798230589251,'portable_json','prunery',1798230589000);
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
INSERT INTO "queues" VALUES('4A0B373BC73E31705E1AD4AC16239F9A','jobs-cpu',NULL,1,NULL,NULL,1,0,0.25,1798230535000,1798230535159,'prunery',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('419C8F437C90DA1AC63CA58B5EF52CE4','tasks-cpu',NULL,1,NULL,NULL,1,0,0.25,1798230535000,1798230535639,'prunery',NULL,NULL,NULL,NULL);
CREATE TABLE rounds (
	job_id TEXT NOT NULL, 
	"index" INTEGER NOT NULL, 
	loss DOUBLE, 
	metric DOUBLE, 
	details JSON NOT NULL, 
	CONSTRAINT pk_rounds PRIMARY KEY (job_id, "index"), 
	CONSTRAINT fk_rounds_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',0,1.09367721376474946737e+00,0.9771,'{"epoch": 0, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',1,5.39616836729692295193e-01,0.9771,'{"epoch": 1, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',2,3.53034311129401146001e-01,0.9742,'{"epoch": 2, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',3,2.63678030023584142327e-01,0.9742,'{"epoch": 3, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',4,2.04985825787298375777e-01,9.71299999999999941202e-01,'{"epoch": 4, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',5,1.82098475944561272177e-01,9.71299999999999941202e-01,'{"epoch": 5, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',6,1.7571051317333644115e-01,9.68399999999999927524e-01,'{"epoch": 6, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',7,1.48230799553857650607e-01,9.68399999999999927524e-01,'{"epoch": 7, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',8,1.25448795300649673656e-01,0.96985,'{"epoch": 8, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',9,1.17042049259180200304e-01,0.96985,'{"epoch": 9, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',10,1.0845314442518759479e-01,0.970575,'{"epoch": 10, "clients": [0], "left_out": {}, "bytes_sent": 8}');
INSERT INTO "rounds" VALUES('11600eae90b94f1bab975e441c268eb9',11,1.03283350273462318225e-01,0.970575,'{"epoch": 11, "clients": [0], "left_out": {}, "bytes_sent": 8}');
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
INSERT INTO "steps" VALUES('11600eae90b94f1bab975e441c268eb9',0,'initial',0.1,0.9771,1,'{"step": 0.1, "epochs": 2.0, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 2.0, "repeated": false}');
INSERT INTO "steps" VALUES('11600eae90b94f1bab975e441c268eb9',1,'search',0.2,0.9742,1,'{"step": 0.1, "epochs": 2.0, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 4.0, "repeated": false}');
INSERT INTO "steps" VALUES('11600eae90b94f1bab975e441c268eb9',2,'search',0.3,9.71299999999999941202e-01,1,'{"step": 0.1, "epochs": 2.0, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 6.0, "repeated": false}');
INSERT INTO "steps" VALUES('11600eae90b94f1bab975e441c268eb9',3,'search',0.4,9.68399999999999927524e-01,0,'{"step": 0.1, "epochs": 2.0, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 8.0, "repeated": false}');
INSERT INTO "steps" VALUES('11600eae90b94f1bab975e441c268eb9',4,'search',0.35,0.96985,0,'{"step": 0.05, "epochs": 2.0, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 10.0, "repeated": false}');
INSERT INTO "steps" VALUES('11600eae90b94f1bab975e441c268eb9',5,'search',0.325,0.970575,1,'{"step": 0.025, "epochs": 2.0, "removed": 0.0, "macs": null, "parameters": null, "total_epochs": 12.0, "repeated": false}');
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
	result JSON, 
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
INSERT INTO "uploads" VALUES(1,'6edfa119d26d4ff392c3b08244f199fd','dataset','table.csv',8,'81bf9fa83c6f7f151bd491a98cd7d933de3965289e3ebd77c6c425f7eaa16392','2026-12-25 20:28:09.002341');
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
INSERT INTO "workflow_input" VALUES('f6f9c9d8a28249a49e2e36ba42a38e11','{"namedArgs":{},"positionalArgs":["jobs","11600eae90b94f1bab975e441c268eb9","f6f9c9d8a28249a49e2e36ba42a38e11"]}',1798230489000);
INSERT INTO "workflow_input" VALUES('d860415a1f6540bf958790f723517968','{"namedArgs":{},"positionalArgs":["jobs","9924e2ac903e45ec98b65913ab72e7ae","d860415a1f6540bf958790f723517968"]}',1798230572000);
INSERT INTO "workflow_input" VALUES('20e27686a93a4459ba1290a267d33276','{"namedArgs":{},"positionalArgs":["jobs","516fe512e07c49d1978b97f1e00ed3b9","20e27686a93a4459ba1290a267d33276"]}',1798230678000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('f6f9c9d8a28249a49e2e36ba42a38e11','null',NULL,1798230569000);
INSERT INTO "workflow_output" VALUES('d860415a1f6540bf958790f723517968','null',NULL,1798230589000);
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
INSERT INTO "workflow_status" VALUES('f6f9c9d8a28249a49e2e36ba42a38e11','SUCCESS','run',NULL,NULL,NULL,NULL,NULL,NULL,'vm-25be0e59',1798230489000,1798230569000,'1',NULL,NULL,NULL,1,'jobs-cpu',NULL,NULL,NULL,1798230537000,NULL,1,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798230569000,'null',NULL,NULL,0,'prunery','f7ed8caf-1161-4274-a6f7-90e182cf4314',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('d860415a1f6540bf958790f723517968','SUCCESS','run',NULL,NULL,NULL,NULL,NULL,NULL,'vm-25be0e59',1798230572000,1798230589000,'1',NULL,NULL,NULL,1,'jobs-cpu',NULL,NULL,NULL,1798230572000,NULL,2,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798230589000,'null',NULL,NULL,0,'prunery','d94ffb2f-133c-4cf5-a3f8-06e7fe0fb602',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('20e27686a93a4459ba1290a267d33276','ENQUEUED','run',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798230678000,1798230678000,'1',NULL,NULL,NULL,0,'jobs-cpu',NULL,NULL,NULL,NULL,NULL,3,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'prunery','c4d11447-6b25-4dd5-9237-2f5eb013090f',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_jobs_number_folded_name ON jobs (number, folded_name);
CREATE INDEX ix_jobs_status_number ON jobs (status, number);
CREATE INDEX ix_tasks_status_number ON tasks (status, number);
CREATE INDEX ix_tasks_job_id ON tasks (job_id);
CREATE INDEX ix_uploads_sha256 ON uploads (sha256);
CREATE INDEX ix_uploads_kind_number ON uploads (kind, number);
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
