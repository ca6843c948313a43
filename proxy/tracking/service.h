// The tracking service: tickets for SOAP applications, on the partners' listener.
#pragma once

#include "proxy/engine/front_door.h"

namespace rmproxy::tracking {

void mount_service(engine::FrontDoor& door, net::Loop& loop);

}  // namespace rmproxy::tracking
