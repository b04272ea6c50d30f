BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'sourcewise','calls_and_runs','2026-12-25 11:23:26.764647+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'sourcewise','memories','2026-12-25 11:23:26.764932+00:00');
CREATE TABLE "calls" (
   "key" TEXT PRIMARY KEY,
   "response" TEXT,
   "seconds" REAL
);
INSERT INTO "calls" VALUES('0d94244f3e853d98cdfa56a930c29031','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"path": "directed_by"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 44, "output_tokens": 5, "total_tokens": 49, "cache_read_tokens": 3}}',8.28115200056345202028e-03);
INSERT INTO "calls" VALUES('f08a6192db4eb9f89f50898bde6242a9','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"path": "directed_by"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 44, "output_tokens": 5, "total_tokens": 49, "cache_read_tokens": 3}}',3.10537099994689924642e-03);
INSERT INTO "calls" VALUES('6621b485614bac225a6157e571291965','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"path": "directed_by > ~directed_by"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 92, "output_tokens": 5, "total_tokens": 97, "cache_read_tokens": 3}}',3.4190199994554859586e-03);
INSERT INTO "calls" VALUES('df25e9636828bedc72041b8011bde54c','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"path": "directed_by > ~directed_by"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 83, "output_tokens": 5, "total_tokens": 88, "cache_read_tokens": 3}}',2.39309900007356191053e-03);
INSERT INTO "calls" VALUES('5f9284f3e62d54ee7791d9bdd89dd5b1','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"pause": "1"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 168, "output_tokens": 5, "total_tokens": 173, "cache_read_tokens": 3}}',1.52157000047736801207e-03);
INSERT INTO "calls" VALUES('b49714195766289c8a91650bff172eb6','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "Rain tree night field road night tree horse road wind. Boat road horse tree fire field boat hill rain boat. Horse house boat house road stone night fire boat hill. Summarize the passage above in a few plain sentences, keeping"}]}, "finish_reason": "stop", "usage": {"input_tokens": 67, "output_tokens": 5, "total_tokens": 72, "cache_read_tokens": 3}}',1.55437800003710435703e-03);
INSERT INTO "calls" VALUES('12fd7e31e8d992ec9330467e1feedad2','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"pause": "1"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 166, "output_tokens": 5, "total_tokens": 171, "cache_read_tokens": 3}}',2.03218100068625062704e-03);
INSERT INTO "calls" VALUES('2a149daa88a8a1d9ad8c188885647397-1','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "Rain tree night field road night tree horse road wind. Boat road horse tree fire field boat hill rain boat. Horse house boat house road stone night fire boat hill. Summarize the passage above in a few plain sentences, keeping"}]}, "finish_reason": "stop", "usage": {"input_tokens": 67, "output_tokens": 5, "total_tokens": 72, "cache_read_tokens": 3}}',1.43203599964181194081e-03);
INSERT INTO "calls" VALUES('18e5c3a7fb054f677976caa97d4f6dc3','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "A zircon is hidden."}]}, "finish_reason": "stop", "usage": {"input_tokens": 69, "output_tokens": 5, "total_tokens": 74, "cache_read_tokens": 3}}',1.77760200040211202576e-03);
INSERT INTO "calls" VALUES('9c21504b2b7498092835bde85155e67c','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "Rain night stone horse road boat stone wind house wind. Rain wind hill fire wind night wind bread wind horse. Cloud cloud fire fire road stone tree boat boat rain. Boat boat wind bread house horse rain rain boat wind."}]}, "finish_reason": "stop", "usage": {"input_tokens": 94, "output_tokens": 5, "total_tokens": 99, "cache_read_tokens": 3}}',3.06906799960415810346e-03);
INSERT INTO "calls" VALUES('77dac0c8e14a424e395c5e4bba697a02','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "{\"pages\": [\"page 2\"]}"}]}, "finish_reason": "stop", "usage": {"input_tokens": 131, "output_tokens": 5, "total_tokens": 136, "cache_read_tokens": 3}}',2.14660199981153709813e-03);
INSERT INTO "calls" VALUES('3230f250785885bba8ee1d7b1fd702b2','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "under the ninth stair"}]}, "finish_reason": "stop", "usage": {"input_tokens": 174, "output_tokens": 5, "total_tokens": 179, "cache_read_tokens": 3}}',2.01038900013372767716e-03);
CREATE TABLE "memories" (
   "key" TEXT PRIMARY KEY,
   "value" TEXT
);
INSERT INTO "memories" VALUES('dff53d393feb54350674877f9365b86d','1');
INSERT INTO "memories" VALUES('87f50e807e46f1093df78314fdd6e016','1');
INSERT INTO "memories" VALUES('e52f208252023bcb3ac374ba6a1c084a','""');
INSERT INTO "memories" VALUES('19e5397c00ee222c82d84607ae5e397e','"A zircon is hidden."');
INSERT INTO "memories" VALUES('0b0d07661125ae9d55743a77cb27c77f','"Rain night stone horse road boat stone wind house wind. Rain wind hill fire wind night wind bread wind horse. Cloud cloud fire fire road stone tree boat boat rain. Boat boat wind bread house horse rain rain boat wind."');
INSERT INTO "memories" VALUES('c61030e3b90db5e60bbcccb25f40d403','[{"gist": "Rain tree night field road night tree horse road wind. Boat road horse tree fire field boat hill rain boat.", "is_stand_in": true, "number": 1, "span": [0, 0, 164]}, {"gist": "A zircon is hidden.", "is_stand_in": false, "number": 2, "span": [0, 164, 338]}, {"gist": "Rain night stone horse road boat stone wind house wind. Rain wind hill fire wind night wind bread wind horse. Cloud cloud fire fire road stone tree boat boat rain. Boat boat wind bread house horse rain rain boat wind.", "is_stand_in": false, "number": 3, "span": [0, 338, 609]}]');
CREATE TABLE "results" (
   "run_id" TEXT,
   "question_id" TEXT,
   "outcome" TEXT,
   PRIMARY KEY ("run_id", "question_id")
);
INSERT INTO "results" VALUES('62845d902f824d63910a5b76ee856e15','6','{"id": "6", "question": "What else did the director of Alien make?", "gold": ["Gladiator"], "group": "", "tags": [], "answer": ["Ridley Scott"], "scores": {"hits@1": 0.0, "f1": 0.0}, "error": null, "fault": {"kind": "selection", "stage": "SelectPath"}, "details": {"status": "answered", "steps": ["Linked ''Alien'' to Alien", "Followed directed_by"], "fallback": false, "warnings": [], "text": "Ridley Scott", "evidence": [{"source": "films.txt", "head": "Alien", "relation": "directed_by", "tail": "Ridley Scott", "kind": "triple"}]}, "usage": {"calls": 1, "prompt_tokens": 44, "cached_tokens": 3, "completion_tokens": 5, "seconds": 0.008, "replayed_calls": 0, "cost": "unknown"}, "start_ns": 1798197806768679442, "end_ns": 1798197806784672587}');
INSERT INTO "results" VALUES('62845d902f824d63910a5b76ee856e15','7','{"id": "7", "question": "What else did the director of Jaws make?", "gold": ["Duel"], "group": "", "tags": [], "answer": ["Steven Spielberg"], "scores": {"hits@1": 0.0, "f1": 0.0}, "error": null, "fault": {"kind": "selection", "stage": "SelectPath"}, "details": {"status": "answered", "steps": ["Linked ''Jaws'' to Jaws", "Followed directed_by"], "fallback": false, "warnings": [], "text": "Steven Spielberg", "evidence": [{"source": "films.txt", "head": "Jaws", "relation": "directed_by", "tail": "Steven Spielberg", "kind": "triple"}]}, "usage": {"calls": 1, "prompt_tokens": 44, "cached_tokens": 3, "completion_tokens": 5, "seconds": 0.003, "replayed_calls": 0, "cost": "unknown"}, "start_ns": 1798197806769220930, "end_ns": 1798197806786281296}');
INSERT INTO "results" VALUES('b030bb881c9743cdbc98bb11a1ee1b8a','6','{"id": "6", "question": "What else did the director of Alien make?", "gold": ["Gladiator"], "group": "", "tags": [], "answer": ["Gladiator"], "scores": {"hits@1": 1.0, "f1": 1.0}, "error": null, "fault": {}, "details": {"status": "answered", "steps": ["Linked ''Alien'' to Alien", "Followed directed_by > ~directed_by"], "fallback": false, "warnings": [], "text": "Gladiator", "evidence": [{"source": "films.txt", "head": "Alien", "relation": "directed_by", "tail": "Ridley Scott", "kind": "triple"}, {"source": "films.txt", "head": "Gladiator", "relation": "directed_by", "tail": "Ridley Scott", "kind": "triple"}]}, "usage": {"calls": 1, "prompt_tokens": 92, "cached_tokens": 3, "completion_tokens": 5, "seconds": 0.003, "replayed_calls": 0, "cost": "unknown"}, "start_ns": 1798197806808085055, "end_ns": 1798197806818879085}');
INSERT INTO "results" VALUES('b030bb881c9743cdbc98bb11a1ee1b8a','7','{"id": "7", "question": "What else did the director of Jaws make?", "gold": ["Duel"], "group": "", "tags": [], "answer": ["Duel"], "scores": {"hits@1": 1.0, "f1": 1.0}, "error": null, "fault": {}, "details": {"status": "answered", "steps": ["Linked ''Jaws'' to Jaws", "Followed directed_by > ~directed_by"], "fallback": false, "warnings": [], "text": "Duel", "evidence": [{"source": "films.txt", "head": "Jaws", "relation": "directed_by", "tail": "Steven Spielberg", "kind": "triple"}, {"source": "films.txt", "head": "Duel", "relation": "directed_by", "tail": "Steven Spielberg", "kind": "triple"}]}, "usage": {"calls": 1, "prompt_tokens": 83, "cached_tokens": 3, "completion_tokens": 5, "seconds": 0.002, "replayed_calls": 0, "cost": "unknown"}, "start_ns": 1798197806808518792, "end_ns": 1798197806822418394}');
CREATE TABLE "runs" (
   "id" TEXT PRIMARY KEY,
   "key" TEXT,
   "started" TEXT,
   "finished" INTEGER,
   "details" TEXT
);
INSERT INTO "runs" VALUES('62845d902f824d63910a5b76ee856e15','4e428398c708c277fb23b149a2d8fea3','2026-12-25T11:23:26+00:00',1,'{"name": "before", "metric": "hits@1", "parameters": {"program": "structgpt", "optimizer": "zero-shot", "model": "scripted", "data": "q.csv", "split": "test", "n": 2, "seed": 0, "data_hash": "7c3976cf06f12027", "sourcewise_version": "0.1.0", "dspy_version": "3.5.1", "python_version": "3.11.7", "setting.demos": 4, "setting.strategy": "auto", "setting.max_hops": 3, "setting.max_paths": 300, "setting.method": "auto", "setting.max_rows": 100, "setting.max_schema_tokens": 1500, "setting.repairs": 2, "setting.mend": true}, "notes": []}');
INSERT INTO "runs" VALUES('b030bb881c9743cdbc98bb11a1ee1b8a','1e07eb4e1e2f5600ddb83bc7a28fe782','2026-12-25T11:23:26+00:00',1,'{"name": "after", "metric": "hits@1", "parameters": {"program": "structgpt", "optimizer": "labels", "model": "scripted", "data": "q.csv", "split": "test", "n": 2, "seed": 0, "data_hash": "7c3976cf06f12027", "sourcewise_version": "0.1.0", "dspy_version": "3.5.1", "python_version": "3.11.7", "setting.demos": 4, "setting.strategy": "auto", "setting.max_hops": 3, "setting.max_paths": 300, "setting.method": "auto", "setting.max_rows": 100, "setting.max_schema_tokens": 1500, "setting.repairs": 2, "setting.mend": true}, "notes": []}');
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE INDEX "idx_runs_key"
    ON "runs" ("key");
COMMIT;
