/** Requires every key of `Type`, so that a conversion which omits a field does not compile. */
export type WithAllKeys<Type> = { [Key in keyof Required<Type>]: Type[Key] };
