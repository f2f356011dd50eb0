import { globSync } from 'node:fs';
import { readProjectFile, ROOT } from '../docs/manual.ts';
import type { Api } from '../support/api.ts';
import type { Service } from '../support/service.ts';
import type { Database } from '../support/stack.ts';

export const RECIPE_DIRECTORY = 'examples/recipes';

export interface RecipeContext {
  readonly api: Api;
  /** Runs SQL in the recipe's database, which is registered as the source "shop". */
  readonly sql: Database['sql'];
  /** The fake service of each REST source, by source name. */
  readonly services: Record<string, Service>;
  /** The effects that the fake services hold, by id. An action adds an entry, and its compensation deletes it. */
  readonly effects: Map<string, unknown>;
}

type ResultCheck = (result: any, context: RecipeContext) => void | Promise<void>;

export interface ExpectedFailure {
  readonly status: string;
  /** The reason of each gap, by step id. None by default. */
  readonly gaps?: Record<string, string>;
  /** Replaces the check that the tables and `effects` are as they were before the saga. */
  readonly verify?: ResultCheck;
}

/** One scenario of a recipe. A file in `cases` has an array of them as its default export. */
export interface RecipeCase {
  /** The name of the request's file in `RECIPE_DIRECTORY`, without ".json". */
  readonly file: string;
  /** Distinguishes several scenarios of one file. */
  readonly scenario?: string;
  /** The definitions to save, in order. Each is read from `NAME.definition.json`. */
  readonly definitions?: readonly string[];
  /** Overrides parameters of the request. */
  readonly parameters?: object;
  /** The DDL of the source "shop". */
  readonly schema?: string;
  /** The SQL that fills the emptied tables before each run. */
  readonly seed?: string;
  /** The `options` of each REST source, by source name. */
  readonly services?: Record<string, object>;
  /** The tables of the REST sources, as bodies of `POST /api/capabilities`. */
  readonly capabilities?: readonly object[];
  /** Sets the handlers of the fake services before each run. */
  readonly mockServices?: (context: RecipeContext) => void;
  /** By step id: called once when that step is `waiting`, for example to deliver its signal. */
  readonly onWaiting?: Record<string, (sagaId: string, context: RecipeContext) => unknown>;
  /** Checks the run without an injected failure, which must end `succeeded` with no gap. */
  readonly verify: ResultCheck;
  /**
   * The result of a failure at a step, by step path (`pay/charge`) or `LAST_STEP_ID`. The default is `compensated`, with
   * no gap and with the tables and `effects` restored.
   */
  readonly failures?: Record<string, ExpectedFailure>;
}

/** Returns the name of each file in `RECIPE_DIRECTORY`, without ".json". */
export function listRecipeFiles(): string[] {
  return globSync('*.json', { cwd: `${ROOT}/${RECIPE_DIRECTORY}` }).map((name) => name.replace(/\.json$/, ''));
}

export function readRecipeFile(name: string): any {
  return JSON.parse(readProjectFile(`${RECIPE_DIRECTORY}/${name}.json`));
}
