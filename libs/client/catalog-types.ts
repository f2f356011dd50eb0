// The linter sees an empty `Catalog`, for which several of these types are equal.
/* oxlint-disable typescript/no-duplicate-type-constituents, typescript/no-redundant-type-constituents */
import type { ExactNumber, Json } from '#json';
import type * as Api from './api-types.ts';
import type { Input, Reference } from './values.ts';

/**
 * A server's tables, procedures and definitions. It is empty until the output of `kiwi fabric types` augments it, and
 * the types in this file are then those of the API.
 */
// oxlint-disable-next-line typescript/no-empty-object-type
export interface Catalog {}

type HasCatalog = 'tables' extends keyof Catalog ? true : false;
type Section<Name extends string> = Catalog extends Record<Name, infer Entries> ? Entries : object;
/** The type name of each column, such as `'int'` or `'string' | null`, by table. */
type Tables = Section<'tables'>;
type QueryTables = Tables & Section<'virtualTables'>;
type Procedures = Section<'procedures'>;
type Definitions = Section<'definitions'>;

type NumberInput = number | bigint | ExactNumber;
type InputValue<Type> = Type extends 'int' | 'float' | 'double'
  ? NumberInput
  : Type extends 'long' | 'decimal'
    ? NumberInput | `${number}`
    : Type extends 'DateTime' | 'Date'
      ? string | Date
      : Type extends 'Json'
        ? Input
        : ResultValue<Type>;
type ResultValue<Type> = Type extends 'int' | 'float' | 'double'
  ? number
  : Type extends 'long' | 'decimal'
    ? number | ExactNumber
    : Type extends 'bool'
      ? boolean
      : Type extends 'Json'
        ? Json
        : Type extends null
          ? null
          : string;

/** A row of `SELECT * FROM Name`. */
export type TableRow<Name extends keyof QueryTables> = {
  [Column in keyof QueryTables[Name]]: ResultValue<QueryTables[Name][Column]>;
};

type Operand<Value> = Value | Reference | { readonly $literal: Value };
type Payload<Columns> = Operand<{ readonly [Column in keyof Columns]?: Operand<InputValue<Columns[Column]>> }>;
type Comparison<Value> = { readonly [Operator in '$eq' | '$ne' | '$gt' | '$gte' | '$lt' | '$lte']?: Operand<Value> } & {
  readonly $in?: readonly Operand<Value>[] | Reference;
};
type Filter<Columns> = {
  readonly [Column in keyof Columns]?: Operand<InputValue<Columns[Column]>> | Comparison<InputValue<Columns[Column]>>;
};
type Increment<Value> = Value extends number ? { readonly $increment: NumberInput | Reference } : never;
type SetClauses<Columns> = {
  readonly [Column in keyof Columns]?: Operand<InputValue<Columns[Column]>> | Increment<InputValue<Columns[Column]>>;
};
/** `Value`, in which a reference may replace any part. */
type WithReferences<Value> = Operand<
  Input extends Value
    ? Value
    : Value extends Date | ExactNumber
      ? Value
      : { readonly [Key in keyof Value]: WithReferences<Value[Key]> }
>;

/** The step `Base` with `Fields` in place of its own fields of those names, and without the fields that hold ids. */
type StepWith<Base, Fields> = Base extends unknown ? Omit<Base, keyof Fields | 'id' | 'dependsOn'> & Fields : never;
/** A field `Name`, which is required if `Value` has a required member. */
type FieldOf<Name extends string, Value, Type = Value> = object extends Value
  ? { [Key in Name]?: Type }
  : Record<Name, Type>;

type TableStep<Name, Columns> =
  | StepWith<Api.InsertStep, { table: Name; payload: Payload<Columns> | readonly Payload<Columns>[] }>
  | StepWith<Api.UpdateStep, { table: Name; setClauses: SetClauses<Columns>; filter: Filter<Columns> }>
  | StepWith<Api.DeleteStep, { table: Name; filter: Filter<Columns> }>
  | StepWith<
      Api.UpsertStep,
      {
        table: Name;
        payload: Payload<Columns> | readonly Payload<Columns>[];
        setClauses?: SetClauses<Columns>;
        conflictColumns?: readonly (keyof Columns)[];
      }
    >;
type ProcedureStep<Name, Parameters> = StepWith<
  Api.ProcedureStep,
  { table: Name; compensationTable?: keyof Procedures; spParameters?: Parameters | Reference }
>;
type DefinitionStep<Name, Parameters> = StepWith<
  Api.SubsagaStep,
  { definition: Name; steps?: never } & FieldOf<'parameters', Parameters, WithReferences<Parameters>>
>;
type CatalogOperation = 'insert' | 'update' | 'delete' | 'upsert' | 'execute' | 'subsaga';
type ApiStep = Api.SagaRequest['steps'][number];
type LeafStep =
  | { [Name in keyof Tables]: TableStep<Name, Tables[Name]> }[keyof Tables]
  | { [Name in keyof Procedures]: ProcedureStep<Name, Procedures[Name]> }[keyof Procedures]
  | { [Name in keyof Definitions]: DefinitionStep<Name, Definitions[Name]> }[keyof Definitions]
  | StepWith<Exclude<ApiStep, { operation: CatalogOperation }>, unknown>;

interface InlineSubsaga<ChildId extends string> extends Omit<Api.SubsagaStep, 'steps' | 'id' | 'dependsOn'> {
  definition?: never;
  steps: TypedStep<ChildId, ChildId>[];
}

/** `Id` is inferred from the `id` of the steps in one list, and `ChildId` from those in their subsagas. */
type TypedStep<Id extends string, ChildId extends string> = (LeafStep | InlineSubsaga<ChildId>) & {
  id: Id;
  dependsOn?: NoInfer<Id>[];
};

export type Step<Id extends string = string, ChildId extends string = string> = HasCatalog extends true
  ? TypedStep<Id, ChildId>
  : ApiStep;

/** `Body`, whose `steps` are checked against the catalog. */
export type WithSteps<Body, Id extends string = string, ChildId extends string = string> = HasCatalog extends true
  ? Omit<Body, 'steps'> & { steps: TypedStep<Id, ChildId>[]; definition?: never }
  : Body;

type DefinitionRun = HasCatalog extends true
  ? {
      [Name in keyof Definitions]: Omit<Api.DefinitionRun, 'definition' | 'parameters'> & {
        definition: Name;
      } & FieldOf<'parameters', Definitions[Name]>;
    }[keyof Definitions]
  : Api.DefinitionRun;

/** A saga to run: inline steps, or the name of a saved definition. */
export type Saga<Id extends string = string, ChildId extends string = string> =
  WithSteps<Api.SagaRequest, Id, ChildId> | DefinitionRun;
