import { Controller, Get } from '@nestjs/common';
import { CallerDto } from './keys.dto.ts';
import { Caller, type Principal, Requires } from './scopes.ts';

@Controller('api/me')
export class CallerController {
  /** Read the name, the scopes and the grants of the request's API key. */
  @Get()
  @Requires('any')
  get(@Caller() { name, scopes, areas, team, sources, definitions, inlineSteps = true }: Principal): CallerDto {
    return {
      name,
      scopes: [...scopes],
      areas: [...areas],
      team: team ?? null,
      sources: sources ? [...sources] : null,
      definitions: definitions ? [...definitions] : null,
      inlineSteps,
    };
  }
}
