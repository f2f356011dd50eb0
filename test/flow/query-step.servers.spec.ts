// The cases share one API node and one worker node.
import './query-step/queries.ts';
import './query-step/parameter-schema.ts';
