export * from './byte-budget.ts';
