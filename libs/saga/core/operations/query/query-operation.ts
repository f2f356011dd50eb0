import { FabricError } from '#errors';
import type { QueryStep } from '../../model/request.ts';
import { checkPoll, checkResponseConditions, listPollConditions } from '../conditions.ts';
import { DATABASE_DEFAULTS } from '../database/database-operation.ts';
import type { StepOperation } from '../step-operation.ts';
import { isFullyResolved, resolveQueryParameters } from './query-parameters.ts';

/** The cost of binding a statement, in the unit of `ReferenceResolver.countPlanningCost`. */
const BIND_COST = { perStatement: 20_000, perCharacter: 200 };

/** Reads rows with a federated T-SQL statement. */
export const queryOperation: StepOperation<QueryStep> = {
  actionFields: ['sql', 'expectRows', 'poll'],
  compensationFields: [],
  secretFields: [],
  outputFields: DATABASE_DEFAULTS.outputFields,
  requiredScope: 'query',
  isReadOnly: true,

  planStep(step, { resolver, catalog }) {
    checkPoll(resolver, step);
    checkResponseConditions(resolver, listPollConditions(step), this.outputFields);
    const binder = catalog.queryBinder!;
    resolver.countPlanningCost(BIND_COST.perStatement + BIND_COST.perCharacter * step.sql.length);
    try {
      const parameters = resolveQueryParameters(resolver, binder.listParameters(step.sql));
      const knownParameters = Object.entries(parameters).filter(([, value]) => isFullyResolved(value));
      const { tableNames } = binder.describeQuery(step.sql, Object.fromEntries(knownParameters));
      return {
        // The step takes a permit of one source, so that a slow source delays no step of another.
        source: tableNames.map((name) => catalog.findTable(name)).find(Boolean)?.source.name,
        queriedTables: tableNames,
        catalogGrants: catalog.grants,
        guarantee: 'idempotent',
        compensation: 'not_needed',
      };
    } catch (error) {
      if (!(error instanceof FabricError)) throw error;
      resolver.addIssue(error.code, '/sql', error.message, error.hint);
      return undefined;
    }
  },

  listOutputColumns(step, catalog) {
    try {
      return catalog.queryBinder!.describeQuery(step.sql).columnNames;
    } catch (error) {
      // `planStep` reports the error.
      if (error instanceof FabricError) return undefined;
      throw error;
    }
  },

  // All of the step's parameters are passed, since a procedure takes its inputs from them.
  listParameterNames: (step, phase) => (phase === 'action' ? Object.keys(step.parameters ?? {}) : []),
  listConditionFields: listPollConditions,
  getPollPolicy: ({ poll }) => poll,
  describeTarget: (_step, { queriedTables }) => queriedTables!.join(', '),
  describeGap: ({ sql }) => ({ sql }),
  truncateOutput: DATABASE_DEFAULTS.truncateOutput,
};
