import 'reflect-metadata';
import { getMetadataStorage, IsOptional, MaxLength, ValidateIf, ValidateNested } from 'class-validator';
import { DtoValidationPipe, IsOneOf } from '#http/server';

function createDtoClass(...decorators: PropertyDecorator[]) {
  class OrderDto {}
  for (const decorate of decorators) decorate(OrderDto.prototype, 'status');
  return OrderDto;
}

afterEach(() => {
  (getMetadataStorage() as unknown as { validationMetadatas: Map<unknown, unknown> }).validationMetadatas.clear();
});

it.each(['body', 'query'] as const)('validates a %s parameter against its DTO class', (type) => {
  const metatype = createDtoClass(IsOptional(), IsOneOf(['Open']));
  const pipe = new DtoValidationPipe();

  expect(pipe.transform({ status: 'OPEN' }, { type, metatype })).toEqual({ status: 'Open' });
  expect(() => pipe.transform({ status: 'x' }, { type, metatype })).toThrow('"status" must be one of Open.');
});

it.each([
  ['MaxLength', MaxLength(5)],
  ['ValidateIf', ValidateIf(() => false)],
  ['ValidateNested', ValidateNested()],
  ['IsOptional with groups', IsOptional({ groups: ['update'] })],
])('throws at construction if a DTO uses %s', (_name, decorator) => {
  createDtoClass(decorator);

  expect(() => new DtoValidationPipe()).toThrow(/^OrderDto\.status has the class-validator rule/);
});
