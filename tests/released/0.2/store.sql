BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'sourcewise','calls_and_runs','2026-12-29 10:29:27.952690+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'sourcewise','memories','2026-12-29 10:29:27.953296+00:00');
CREATE TABLE "calls" (
   "key" TEXT PRIMARY KEY,
   "response" TEXT,
   "seconds" REAL
);
INSERT INTO "calls" VALUES('dbbe058aafcefccfb677c77bdbd0fcd5','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"path": "directed_by"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 116, "output_tokens": 5, "total_tokens": 121, "cache_read_tokens": 3}}',3.9857073000007403607e-02);
INSERT INTO "calls" VALUES('aceb0c90765ddf16a65c61cdd95c66f3','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"path": "directed_by"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 116, "output_tokens": 5, "total_tokens": 121, "cache_read_tokens": 3}}',4.18334940000022470485e-02);
INSERT INTO "calls" VALUES('55f1d3196e88caae7777ce3508c86176','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"path": "release_year", "then": "look up"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 184, "output_tokens": 5, "total_tokens": 189, "cache_read_tokens": 3}}',4.16587799998069385765e-03);
INSERT INTO "calls" VALUES('568d86b3d221e775020be5d873f9a2f1','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"path": "release_year", "then": "look up"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 170, "output_tokens": 5, "total_tokens": 175, "cache_read_tokens": 3}}',8.11400800000683375401e-03);
INSERT INTO "calls" VALUES('51e41b96b588f8f46f7f059f19b8dee0','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"pause": "1"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 183, "output_tokens": 5, "total_tokens": 188, "cache_read_tokens": 3}}',4.74370899996756634209e-03);
INSERT INTO "calls" VALUES('d20e6f629e8380294a803279585e7909','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"pause": "1"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 183, "output_tokens": 5, "total_tokens": 188, "cache_read_tokens": 3}}',4.32599700002356257755e-03);
INSERT INTO "calls" VALUES('b2113cf70edce708e7fff4cc69adf6de','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "data", "value": {"pause": "1"}}]}, "finish_reason": "stop", "usage": {"input_tokens": 179, "output_tokens": 5, "total_tokens": 184, "cache_read_tokens": 3}}',2.24333899996054242365e-03);
INSERT INTO "calls" VALUES('c0103a26a265ae98118e137613f8eb4b','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "Rain night stone horse road boat stone wind house wind. Rain wind hill fire wind night wind bread wind horse. Cloud cloud fire fire road stone tree boat boat rain. Boat boat wind bread house horse rain rain boat wind."}]}, "finish_reason": "stop", "usage": {"input_tokens": 94, "output_tokens": 5, "total_tokens": 99, "cache_read_tokens": 3}}',2.26411799997094931313e-03);
INSERT INTO "calls" VALUES('d5213de5a8d13582eddd10ee22cbb9da','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "{\"pages\": [\"page 3\"]}"}]}, "finish_reason": "stop", "usage": {"input_tokens": 212, "output_tokens": 5, "total_tokens": 217, "cache_read_tokens": 3}}',4.45512900000721856486e-03);
INSERT INTO "calls" VALUES('b5be14b26ca1498814bbc2a6da68a100','{"id": "scripted", "model": "scripted", "message": {"role": "assistant", "parts": [{"type": "text", "text": "under the ninth stair"}]}, "finish_reason": "stop", "usage": {"input_tokens": 303, "output_tokens": 5, "total_tokens": 308, "cache_read_tokens": 3}}',5.23220399998081120429e-03);
CREATE TABLE "memories" (
   "key" TEXT PRIMARY KEY,
   "value" TEXT
);
INSERT INTO "memories" VALUES('47380b492112ce9ae506676117072557','1');
INSERT INTO "memories" VALUES('f79bd89e4864c031d7fae9cc1843cf44','1');
INSERT INTO "memories" VALUES('c3fa4901526525844b836287f5b5424d','1');
INSERT INTO "memories" VALUES('e7f4a9395181e3b369ae0e8397e134a5','"Rain night stone horse road boat stone wind house wind. Rain wind hill fire wind night wind bread wind horse. Cloud cloud fire fire road stone tree boat boat rain. Boat boat wind bread house horse rain rain boat wind."');
INSERT INTO "memories" VALUES('a50e6b02224b3f2920440f974f5f0529','[{"gist": "Rain tree night field road night tree horse road wind. Boat road horse tree fire field boat hill rain boat.", "is_stand_in": false, "number": 1, "span": [0, 0, 108]}, {"gist": "Horse house boat house road stone night fire boat hill. Road rain field rain wind river house bread rain house.", "is_stand_in": false, "number": 2, "span": [0, 108, 220]}, {"gist": "River road boat field horse boat cloud wind field hill. The lighthouse keeper hid the zircon under the ninth stair.", "is_stand_in": false, "number": 3, "span": [0, 220, 338]}, {"gist": "Rain night stone horse road boat stone wind house wind. Rain wind hill fire wind night wind bread wind horse. Cloud cloud fire fire road stone tree boat boat rain. Boat boat wind bread house horse rain rain boat wind.", "is_stand_in": false, "number": 4, "span": [0, 338, 609]}]');
CREATE TABLE "results" (
   "run_id" TEXT,
   "question_id" TEXT,
   "outcome" TEXT,
   PRIMARY KEY ("run_id", "question_id")
);
INSERT INTO "results" VALUES('be4a502799244b91833adf4c257d1a4d','0','{"id": "0", "question": "When did Alien come out?", "gold": ["1979"], "group": "", "tags": [], "source": "296c97b67e95", "answer": ["Ridley Scott"], "scores": {"hits@1": 0.0, "f1": 0.0}, "error": null, "fault": {"kind": "selection", "stage": "SelectPath"}, "details": {"status": "answered", "steps": ["Linked ''Alien'' to Alien", "Followed directed_by"], "fallback": false, "caveat": "", "warnings": [], "text": "Ridley Scott", "evidence": [{"source": "films.txt", "head": "Alien", "relation": "directed_by", "tail": "Ridley Scott", "kind": "triple"}]}, "usage": {"calls": 1, "prompt_tokens": 116, "cached_tokens": 3, "completion_tokens": 5, "seconds": 0.04, "replayed_calls": 0, "cost": "unknown"}, "start_ns": 1798540167995415750, "end_ns": 1798540168064796676}');
INSERT INTO "results" VALUES('be4a502799244b91833adf4c257d1a4d','1','{"id": "1", "question": "When did Jaws come out?", "gold": ["1975"], "group": "", "tags": [], "source": "296c97b67e95", "answer": ["Steven Spielberg"], "scores": {"hits@1": 0.0, "f1": 0.0}, "error": null, "fault": {"kind": "selection", "stage": "SelectPath"}, "details": {"status": "answered", "steps": ["Linked ''Jaws'' to Jaws", "Followed directed_by"], "fallback": false, "caveat": "", "warnings": [], "text": "Steven Spielberg", "evidence": [{"source": "films.txt", "head": "Jaws", "relation": "directed_by", "tail": "Steven Spielberg", "kind": "triple"}]}, "usage": {"calls": 1, "prompt_tokens": 116, "cached_tokens": 3, "completion_tokens": 5, "seconds": 0.042, "replayed_calls": 0, "cost": "unknown"}, "start_ns": 1798540167996542709, "end_ns": 1798540168078811850}');
INSERT INTO "results" VALUES('b31ab7da03f340208d31bdefd91a5247','0','{"id": "0", "question": "When did Alien come out?", "gold": ["1979"], "group": "", "tags": [], "source": "296c97b67e95", "answer": ["1979"], "scores": {"hits@1": 1.0, "f1": 1.0}, "error": null, "fault": {}, "details": {"status": "answered", "steps": ["Linked ''Alien'' to Alien", "Followed release_year"], "fallback": false, "caveat": "", "warnings": [], "text": "1979", "evidence": [{"source": "films.txt", "head": "Alien", "relation": "release_year", "tail": "1979", "kind": "triple"}]}, "usage": {"calls": 1, "prompt_tokens": 184, "cached_tokens": 3, "completion_tokens": 5, "seconds": 0.004, "replayed_calls": 0, "cost": "unknown"}, "start_ns": 1798540168135944009, "end_ns": 1798540168169912450}');
INSERT INTO "results" VALUES('b31ab7da03f340208d31bdefd91a5247','1','{"id": "1", "question": "When did Jaws come out?", "gold": ["1975"], "group": "", "tags": [], "source": "296c97b67e95", "answer": ["1975"], "scores": {"hits@1": 1.0, "f1": 1.0}, "error": null, "fault": {}, "details": {"status": "answered", "steps": ["Linked ''Jaws'' to Jaws", "Followed release_year"], "fallback": false, "caveat": "", "warnings": [], "text": "1975", "evidence": [{"source": "films.txt", "head": "Jaws", "relation": "release_year", "tail": "1975", "kind": "triple"}]}, "usage": {"calls": 1, "prompt_tokens": 170, "cached_tokens": 3, "completion_tokens": 5, "seconds": 0.008, "replayed_calls": 0, "cost": "unknown"}, "start_ns": 1798540168136787077, "end_ns": 1798540168179353111}');
CREATE TABLE "runs" (
   "id" TEXT PRIMARY KEY,
   "key" TEXT,
   "started" TEXT,
   "finished" INTEGER,
   "details" TEXT
);
INSERT INTO "runs" VALUES('be4a502799244b91833adf4c257d1a4d','6069ed77bc139439dc93dde2b852b009','2026-12-29T10:29:27+00:00',1,'{"name": "before", "metric": "hits@1", "parameters": {"program": "structgpt", "optimizer": "zero-shot", "model": "scripted", "data": "two.csv", "split": "test", "n": 2, "seed": 0, "data_hash": "bc8d20c742193558", "sourcewise_version": "0.2.0", "dspy_version": "3.5.1", "python_version": "3.11.7", "setting.demos": 4, "setting.glossary": "", "setting.reasoning": false, "setting.strategy": "auto", "setting.max_hops": 3, "setting.max_paths": 300, "setting.triples_judged": 1, "setting.method": "auto", "setting.max_rows": 100, "setting.free_answers": false, "setting.max_schema_tokens": 1500, "setting.show_values": true, "setting.worked_examples": true, "setting.today": null, "setting.repairs": 2, "setting.mend": true}, "notes": [], "contents": {"af962b4a19e89259c0375f28ea7bdb8b": "films.txt"}, "is_tracked": false}');
INSERT INTO "runs" VALUES('b31ab7da03f340208d31bdefd91a5247','8c1ab5bc7beb49393bd7d88250ddceab','2026-12-29T10:29:28+00:00',1,'{"name": "after", "metric": "hits@1", "parameters": {"program": "structgpt", "optimizer": "labels", "model": "scripted", "data": "two.csv", "split": "test", "n": 2, "seed": 0, "data_hash": "bc8d20c742193558", "sourcewise_version": "0.2.0", "dspy_version": "3.5.1", "python_version": "3.11.7", "setting.demos": 4, "setting.glossary": "", "setting.reasoning": false, "setting.strategy": "auto", "setting.max_hops": 3, "setting.max_paths": 300, "setting.triples_judged": 1, "setting.method": "auto", "setting.max_rows": 100, "setting.free_answers": false, "setting.max_schema_tokens": 1500, "setting.show_values": true, "setting.worked_examples": true, "setting.today": null, "setting.repairs": 2, "setting.mend": true}, "notes": [], "contents": {"af962b4a19e89259c0375f28ea7bdb8b": "films.txt"}, "is_tracked": false}');
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE INDEX "idx_runs_key"
    ON "runs" ("key");
COMMIT;
